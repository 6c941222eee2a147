import { subject } from './entry.js';

const removals = subject('What Kubernetes removes');

export const REMOVALS = {
  RemovedFlag: removals('A machine config passes a component a flag that a minor on the path no longer has'),
  RemovedFeatureGate: removals('A machine config sets a feature gate that a minor on the path no longer has'),
  RemovedAdmissionPlugin: removals('A machine config names an admission plugin that a minor on the path no longer has'),
  RemovedApiVersion: removals("An API server's `runtime-config` names an API version that goes"),
  ApiVersionNotEnabled: removals("An API server's `runtime-config` lacks an API version that a feature gate will need"),
  RemovedApi: removals(
    'Objects exist under an API that goes without a successor. For other alpha APIs, this is only a warning',
  ),
  RemovedApiInManifest: removals('A bootstrap manifest uses an API that goes'),
  DeprecatedApiInUse: removals('Since an API server last started, some client has called an API that goes'),
};
