import { setTimeout as sleep } from 'node:timers/promises';
import type { TestEnvironment } from '../../support/environment.js';
import { eventually } from '../../support/lab.js';

export interface Stage {
  testEnv: TestEnvironment;
  request: object;
  /** A number in [0, 1) that is part of the schedule, for a fault's own choices. */
  dice: number;
  /** Waits for the current run to end, and checks that what it reports is true. */
  judgeEnd: () => Promise<string | null>;
}

const pick = <T>(dice: number, items: T[]) => items[Math.floor(dice * items.length)];
const CHANGES = /Upgrade|Reboot|ApplyConfiguration/;

/** A signal may find that the run has just ended, which is no fault of either. */
const signal = (testEnv: TestEnvironment, name: string, ...args: unknown[]) =>
  testEnv.signal(name, ...args).catch(() => {});

async function lasting(ms: number, end: () => unknown) {
  await sleep(ms);
  await end();
}

/** Resolves when the interceptor has fired, or is withdrawn if no such call comes soon. */
async function once(intercept: (hook: () => 'drop') => () => void) {
  let fired = false;
  const withdraw = intercept(() => {
    fired = true;
    return 'drop';
  });
  await eventually('a call', () => fired, 15_000).catch(withdraw);
  return fired;
}

/** Each returns once the fault is over, and false if it found nothing to hit. */
export const FAULTS: Record<string, (stage: Stage) => Promise<unknown>> = {
  'kill the worker': ({ testEnv }) => testEnv.killWorker(),

  'freeze the worker past its heartbeat timeout': async ({ testEnv }) => {
    const frozen = await testEnv.liveWorker();
    frozen.signal('SIGSTOP');
    await testEnv.addWorker();
    await lasting(10_000, () => frozen.signal('SIGCONT'));
    await frozen.stop('SIGTERM');
  },

  'restart Temporal': ({ testEnv }) => testEnv.temporal.restart(),

  'drop a Talos call or its reply': ({ testEnv, dice }) =>
    once((hook) =>
      testEnv.lab.intercept({
        times: 1,
        when: ({ method }) => CHANGES.test(method),
        [pick(dice, ['before', 'after'])]: hook,
      }),
    ),

  'drop the reply to a Kubernetes write': ({ testEnv }) =>
    once((after) => testEnv.tap.intercept({ times: 1, body: /resourceVersion|Eviction/, after })),

  'fail every Kubernetes call': ({ testEnv, dice }) =>
    lasting(1_000 + dice * 4_000, testEnv.tap.intercept({ before: () => ({ status: 503 }) })),

  'stop the API load balancer': ({ testEnv, dice }) => {
    testEnv.lab.stopBalancer();
    return lasting(1_000 + dice * 2_000, () => testEnv.lab.startBalancer());
  },

  "silence a node's Talos API": ({ testEnv, dice }) =>
    lasting(4_000, testEnv.lab.silenceNode(pick(dice, testEnv.lab.report().nodes).name)),

  'pause and resume': async ({ testEnv, dice }) => {
    await signal(testEnv, 'pause');
    await lasting(dice * 3_000, () => signal(testEnv, 'resume'));
  },

  'send retry': ({ testEnv }) => signal(testEnv, 'retry'),

  'send a second request': ({ testEnv, dice }) =>
    signal(testEnv, 'request', {
      nodes: { maxUnavailable: pick(dice, [1, 2]), timeout: `${20 + Math.floor(dice * 9)}m` },
    }),

  'abort and start again': async ({ testEnv, request, judgeEnd }) => {
    await signal(testEnv, 'abort');
    await judgeEnd();
    await testEnv.start(request);
  },

  'terminate and start again': async ({ testEnv, request }) => {
    await testEnv.terminate();
    await testEnv.start(request);
  },
};
