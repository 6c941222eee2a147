import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../support/lab.js';
import type { Site } from '../support/site.js';

export interface Stage {
  site: Site;
  request: object;
  /** A number in [0, 1) that is part of the schedule, for a fault's own choices. */
  dice: number;
  /** Waits for the current run to end, and checks that what it reports is true. */
  judgeEnd: () => Promise<string | null>;
}

const pick = <T>(dice: number, items: T[]) => items[Math.floor(dice * items.length)];
const CHANGES = /Upgrade|Reboot|ApplyConfiguration/;

/** A signal may find that the run has just ended, which is no fault of either. */
const signal = (site: Site, name: string, ...args: unknown[]) => site.signal(name, ...args).catch(() => {});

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
  'kill the worker': ({ site }) => site.killWorker(),

  'freeze the worker past its heartbeat timeout': async ({ site }) => {
    const frozen = await site.liveWorker();
    frozen.signal('SIGSTOP');
    await site.addWorker();
    await lasting(10_000, () => frozen.signal('SIGCONT'));
    await frozen.stop('SIGTERM');
  },

  'restart Temporal': ({ site }) => site.temporal.restart(),

  'drop a Talos call or its reply': ({ site, dice }) =>
    once((hook) =>
      site.lab.intercept({
        times: 1,
        when: ({ method }) => CHANGES.test(method),
        [pick(dice, ['before', 'after'])]: hook,
      }),
    ),

  'drop the reply to a Kubernetes write': ({ site }) =>
    once((after) => site.tap.intercept({ times: 1, body: /resourceVersion|Eviction/, after })),

  'fail every Kubernetes call': ({ site, dice }) =>
    lasting(1_000 + dice * 4_000, site.tap.intercept({ before: () => ({ status: 503 }) })),

  'stop the API load balancer': ({ site, dice }) => {
    site.lab.stopBalancer();
    return lasting(1_000 + dice * 2_000, () => site.lab.startBalancer());
  },

  "silence a node's Talos API": ({ site, dice }) =>
    lasting(4_000, site.lab.silenceNode(pick(dice, site.lab.report().nodes).name)),

  'pause and resume': async ({ site, dice }) => {
    await signal(site, 'pause');
    await lasting(dice * 3_000, () => signal(site, 'resume'));
  },

  'send retry': ({ site }) => signal(site, 'retry'),

  'send a second request': ({ site, dice }) =>
    signal(site, 'request', {
      nodes: { maxUnavailable: pick(dice, [1, 2]), timeout: `${20 + Math.floor(dice * 9)}m` },
    }),

  'abort and start again': async ({ site, request, judgeEnd }) => {
    await signal(site, 'abort');
    await judgeEnd();
    await site.start(request);
  },

  'terminate and start again': async ({ site, request }) => {
    await site.terminate();
    await site.start(request);
  },
};
