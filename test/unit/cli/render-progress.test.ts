import picocolors from 'picocolors';
import { expect, it } from 'vitest';
import type { NodeProgress, NodeStep, Progress } from '../../../src/api/progress.js';
import { describeChanges } from '../../../src/cli/render/changes.js';
import { renderStatus } from '../../../src/cli/render/progress.js';

const node = (name: string, step: NodeStep): NodeProgress => ({
  name,
  step,
  role: 'worker',
  talos: 'v1.12.6',
  kubelet: 'v1.33.4',
});

const progress = (changes: Partial<Progress>): Progress => ({
  cluster: 'prod',
  state: 'running',
  outcome: null,
  generation: 1,
  observedGeneration: 1,
  target: { talos: 'v1.13.9' },
  stages: [{ kind: 'talos', to: 'v1.13.9', done: 1, total: 3 }],
  nodes: [],
  waitingOn: [],
  conditions: [],
  requests: [],
  warnings: [],
  exceptions: [],
  problems: [],
  ...changes,
});

function render(changes: Partial<Progress>, height?: number) {
  const run = { workflowId: 'w', runId: 'r', taskQueue: 'q', startedAt: new Date(0), closedAt: new Date(75_000) };
  return renderStatus({ ...run, progress: progress(changes) }, picocolors.createColors(false), height);
}

const wait = {
  node: 'w-2',
  reason: 'DisruptionBudget',
  message: 'db/pg allows 0',
  since: '',
  commands: [{ label: 'See the budgets', words: ['kubectl', 'get', 'pdb'] }],
};

it('shows a bar for each stage, a row for each node, and each wait with its commands', () => {
  expect(render({ nodes: [node('w-1', 'done'), node('w-2', 'draining')], waitingOn: [wait] })).toBe(`\
prod: running  Talos v1.13.9  1m15s

Talos v1.13.9  ██████████░░░░░░░░░░░░░░░░░░░░  1/3

NODE  ROLE    TALOS    KUBELET  STEP
w-1   worker  v1.12.6  v1.33.4  done so far
w-2   worker  v1.12.6  v1.33.4  draining

waiting: w-2: db/pg allows 0
    See the budgets: kubectl get pdb`);
});

it('fits a thousand nodes on the screen, and keeps the one at work in view', () => {
  const nodes = Array.from({ length: 1000 }, (_, index) => node(`w-${index}`, index === 700 ? 'rebooting' : 'pending'));
  const view = render({ nodes, waitingOn: [wait] }, 24);
  expect(view.split('\n').length).toBeLessThan(24);
  expect(view).toMatch(/w-700 .* rebooting\nand \d+ more\n\nwaiting/);
});

it('lets no text from the cluster steer the terminal', () => {
  const message = '\u001b[2Jgone\u001b]0;title\u0007\r\u009b1m\u202e';
  const changes = { cluster: message, nodes: [node(message, 'draining')], waitingOn: [{ ...wait, message }] };
  for (const text of [render(changes), describeChanges(undefined, progress(changes)).join('\n')]) {
    expect(text).toContain('gone');
    expect(text).not.toMatch(/(?!\n)[\p{Cc}\p{Cf}]/u);
  }
});

it('tells the estimate when a step ends, unless it reads as it did', () => {
  const after = (done, seconds) =>
    progress({ stages: [{ kind: 'talos', to: 'v1.13.9', done, total: 3 }], estimate: { seconds } });
  const estimates = (now) => describeChanges(after(0, 7200), now).filter((line) => line.includes('left'));
  expect([after(0, 600), after(1, 7199), after(1, 600)].map((now) => estimates(now).length)).toEqual([0, 0, 1]);
});

it('prints only what has changed when there is no terminal', () => {
  const before = progress({ nodes: [node('w-1', 'draining'), node('w-2', 'pending')] });
  const now = progress({ nodes: [node('w-1', 'installing'), node('w-2', 'pending')] });
  expect(describeChanges(before, now)).toEqual(['w-1: installing']);
  expect(describeChanges(now, now)).toEqual([]);
});
