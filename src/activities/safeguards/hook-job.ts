import { createHash } from 'node:crypto';
import type { HookRun } from '../../api/activities.js';
import type { PollOptions } from '../../api/outcome.js';
import type { Hook } from '../../api/request.js';
import { HOOK_LABEL } from '../../domain/node/drain.js';

export const HOOK_ID_LABEL = 'talos-belay/hook-id';

/** A Job is the only record that its hook has run, so it must outlast any outage of the worker. */
const KEEP_SECONDS = 7 * 24 * 3600;
/** The `nonroot` user of distroless images, which hooks written for tuppr expect. */
const NON_ROOT = 65532;

export function hookId({ run }: PollOptions, { phase, key, hook }: HookRun): string {
  return createHash('sha256')
    .update(JSON.stringify([run, phase, key, hook.name]))
    .digest('hex')
    .slice(0, 12);
}

/** The first attempt is 1. Only an operator's `retry` leads to another. */
export function hookJob(call: PollOptions, input: HookRun & { hook: Hook }, attempt: number): object {
  const { name, image, imagePullPolicy, command, args, env, envFrom, volumeMounts, ...hook } = input.hook;
  const id = hookId(call, input);
  const labels = {
    'app.kubernetes.io/managed-by': 'belay',
    [HOOK_LABEL]: name,
    'talos-belay/phase': input.phase,
    [HOOK_ID_LABEL]: id,
  };
  const container = {
    name: 'hook',
    image,
    imagePullPolicy,
    command,
    args,
    // Ours come first, so that the hook's own can refer to them.
    env: [...environment(call, input), ...env],
    envFrom,
    volumeMounts,
    terminationMessagePolicy: 'FallbackToLogsOnError',
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
  };
  const pod = {
    restartPolicy: 'Never',
    serviceAccountName: hook.serviceAccountName,
    containers: [container],
    volumes: hook.volumes,
    // Tolerating every taint would let a hook land on the node that is cordoned or down.
    tolerations: [{ key: 'node-role.kubernetes.io/control-plane', operator: 'Exists' }],
    securityContext: {
      runAsNonRoot: true,
      runAsUser: NON_ROOT,
      runAsGroup: NON_ROOT,
      fsGroup: NON_ROOT,
      seccompProfile: { type: 'RuntimeDefault' },
    },
  };
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name: `belay-${name.slice(0, 36)}-${id}-${attempt}`, labels },
    spec: {
      activeDeadlineSeconds: hook.activeDeadlineSeconds,
      backoffLimit: hook.backoffLimit,
      podReplacementPolicy: 'Failed',
      ttlSecondsAfterFinished: KEEP_SECONDS,
      template: { metadata: { labels }, spec: pod },
    },
  };
}

function environment(
  { cluster, run }: PollOptions,
  { phase, node, versions }: HookRun,
): { name: string; value: string }[] {
  const values = {
    BELAY_CLUSTER: cluster,
    BELAY_RUN: run,
    BELAY_PHASE: phase,
    BELAY_NODE: node,
    BELAY_TALOS_VERSION: versions.talos,
    BELAY_KUBERNETES_VERSION: versions.kubernetes,
    BELAY_FROM_TALOS_VERSION: versions.fromTalos,
    BELAY_FROM_KUBELET_VERSION: versions.fromKubelet,
  };
  // The kubelet expands $(NAME) in values, and reads $$ as $. An unset name would stay as "$(NAME)" in args.
  return Object.entries(values).map(([name, value = '']) => ({ name, value: value.replaceAll('$', () => '$$') }));
}
