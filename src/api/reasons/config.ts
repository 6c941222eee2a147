import { BY_ITSELF, ON_RETRY, subject } from './entry.js';

const config = subject('Machine configs and components');

export const CONFIG = {
  NoMachineConfig: config('A node has not loaded its machine config', BY_ITSELF),
  ConfigUnreadable: config('A machine config cannot be parsed', ON_RETRY),
  ConfigPending: config(
    'A node has a staged or a try-mode config. An apply would erase the first and make the second permanent',
    ON_RETRY,
  ),
  ConfigNotEditable: config(
    'The image or its section has a YAML anchor that other keys use. A section that is itself an alias is spelled out instead',
    ON_RETRY,
  ),
  ConfigRejected: config(
    'Talos refused the config. Its answer can quote the config, so only known causes are shown. The command is a dry run that shows the rest',
    'By itself if the error may pass. Otherwise on `retry`',
  ),
  ConfigNotApplied: config(
    'A node took a new config, but does not show it. Something else may be writing it too',
    BY_ITSELF,
  ),
  ConfigReverted: config("Someone changed a component's image after Belay set it", ON_RETRY),
  ImagesWillBePinned: config(
    'A config has no image for a component, so Belay writes in the running one before Talos moves',
  ),
  ImageUnknown: config('A config has no image for a component, and Talos does not show which one runs', BY_ITSELF),
  InstallImageBehind: config("After an upgrade, the installer image in the node's config could not be set"),
  ComponentNotReady: config('A Kubernetes component is not ready with its new image', BY_ITSELF),
};
