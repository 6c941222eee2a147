import { setTimeout as sleep } from 'node:timers/promises';
import type { TestEnvironment } from '../support/environment.js';
import { eventually } from '../support/lab.js';
import { pick } from './schedule.js';
import type { World } from './world.js';

const CHANGES = /Upgrade|Reboot|ApplyConfiguration/;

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
  await eventually('a call', () => fired, 5_000).catch(withdraw);
  return fired;
}

/** What can happen to Belay's processes and connections. Each returns once it is over. */
export function processFaults(testEnv: TestEnvironment): World['ownFaults'] {
  const { lab, tap, temporal } = testEnv;
  return {
    'the worker is killed': () => testEnv.killWorker(),

    async 'the worker is frozen past its heartbeat timeout'() {
      const frozen = await testEnv.liveWorker();
      frozen.signal('SIGSTOP');
      await testEnv.addWorker();
      await lasting(10_000, () => frozen.signal('SIGCONT'));
      await frozen.stop('SIGTERM');
    },

    'Temporal is killed': () => temporal.restart(),

    'a Talos call or its reply is dropped': (dice) =>
      once((hook) =>
        lab.intercept({
          times: 1,
          when: ({ method }) => CHANGES.test(method),
          [pick(dice, ['before', 'after'])]: hook,
        }),
      ),

    'the reply to a Kubernetes write is dropped': () =>
      once((after) => tap.intercept({ times: 1, body: /resourceVersion|Eviction/, after })),

    'every Kubernetes call fails'(dice) {
      if (dice < 0.5) return lasting(1_000 + dice * 6_000, tap.intercept({ before: () => ({ status: 503 }) }));
      lab.stopBalancer();
      return lasting(dice * 3_000, () => lab.startBalancer());
    },

    "a node's Talos API goes silent": (dice) => lasting(4_000, lab.silenceNode(pick(dice, lab.report().nodes).name)),
  };
}
