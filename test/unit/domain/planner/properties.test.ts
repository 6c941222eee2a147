import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import type { Plan } from '../../../../src/api/plan.js';
import type { Observation } from '../../../../src/domain/observation.js';
import { after, cluster, planFor } from './cluster.js';

// The judge below shares nothing with the planner: these are the rows of Talos' table, written out.
const SUPPORTED = { 9: [27, 32], 10: [28, 33], 11: [29, 34], 12: [30, 35], 13: [31, 36], 14: [32, 37] };
const minor = (text: string) => Number(/v1\.(\d+)\./.exec(text)?.[1]);
const tagOf = (image: string) => image.slice(image.lastIndexOf(':') + 1);

function breaches({ nodes }: Observation): string[] {
  const pods = (name: string) => nodes.flatMap(({ pods }) => (pods[name] ? [minor(pods[name].image)] : []));
  const servers = pods('kube-apiserver');
  const followers = [...pods('kube-controller-manager'), ...pods('kube-scheduler')];
  const [oldest, newest] = [Math.min(...servers), Math.max(...servers)];
  const found = [
    newest - oldest > 1 && 'API servers differ by more than a minor',
    followers.some((each) => each > oldest || newest - each > 1) && 'a controller is out of step',
    ...nodes.flatMap(({ name, talos, kubelet }) => {
      const [low, high] = SUPPORTED[minor(talos)];
      return [
        (minor(kubelet) > oldest || newest - minor(kubelet) > 3) && `the kubelet on ${name} is out of step`,
        [minor(kubelet), ...servers, ...followers].some((each) => each < low || each > high) && `Talos on ${name}`,
      ];
    }),
  ];
  return found.filter((breach) => breach !== false);
}

/** Everything that a stage moves, as `[from, to]`. */
function moves(before: Observation, now: Observation): [string, string][] {
  const versions = ({ nodes }: Observation) =>
    nodes.flatMap(({ talos, kubelet, pods }) => [
      talos,
      kubelet,
      ...Object.values(pods).map(({ image }) => tagOf(image)),
    ]);
  return versions(before).map((from, index) => [from, versions(now)[index]]);
}

const version = (min: number, max: number) =>
  fc.tuple(fc.integer({ min, max }), fc.constantFrom(0, 4, 12)).map(([y, z]) => `v1.${y}.${z}`);
const rarely = <T>(value: fc.Arbitrary<T>) =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: 6 }, { arbitrary: value, weight: 1 });
const mostly = <T>(value: fc.Arbitrary<T>) => fc.option(value, { nil: undefined, freq: 8 });

const scenarios = fc
  .tuple(fc.integer({ min: 9, max: 13 }), fc.integer({ min: 19, max: 23 }))
  .chain(([talos, offset]) => {
    const kubernetes = talos + offset;
    const member = fc.record({
      talos: version(talos, talos + 1),
      kubelet: rarely(version(kubernetes - 3, kubernetes)),
      unselected: rarely(fc.constant(true)),
      skipped: rarely(fc.constant(true)),
      pin: rarely(version(talos, 14)),
    });
    return fc.record({
      running: version(kubernetes, kubernetes),
      // An API server that an interrupted hop has already taken further.
      ahead: rarely(version(kubernetes + 1, kubernetes + 1)),
      controlPlanes: fc.constantFrom(1, 3),
      members: fc.array(member, { minLength: 3, maxLength: 6 }),
      talos: mostly(fc.record({ version: version(talos, 14), schematic: rarely(fc.constant('c'.repeat(64))) })),
      kubernetes: mostly(fc.record({ version: version(kubernetes, 37), manifests: fc.record({ sync: fc.boolean() }) })),
      via: rarely(version(talos, 14)),
      allow: fc.subarray(['downgrade' as const]),
    });
  })
  .filter(({ talos, kubernetes }) => talos !== undefined || kubernetes !== undefined)
  .map(({ running, ahead, controlPlanes, members, talos, kubernetes, via, allow }) => {
    const nameOf = (index: number) => `${index < controlPlanes ? 'cp' : 'w'}-${index}`;
    const specs = members.map(({ talos, kubelet, unselected, pin }, index) => [
      nameOf(index),
      { talos, kubelet, labels: unselected ? { out: '' } : {}, annotations: { 'talos-belay/version': pin } },
    ]);
    const observed = cluster(Object.fromEntries(specs), { kubernetes: running });
    if (ahead) {
      const image = `registry.k8s.io/kube-apiserver:${ahead}`;
      observed.nodes[0].machine.images['kube-apiserver'].image = image;
      observed.nodes[0].pods['kube-apiserver'].image = image;
    }
    const stops = via && talos && minor(via) < minor(talos.version) ? [via] : [];
    const input = { talos: talos && { ...talos, via: stops }, kubernetes, allow, nodes: { selector: '!out' } };
    const skipped = members.flatMap((member, index) => (member.skipped ? [nameOf(index)] : []));
    return { observed, input, skipped, replan: (now: Observation) => planFor(now, input, { skipped }) };
  })
  .filter(({ observed }) => breaches(observed).length === 0);

type Scenario = typeof scenarios extends fc.Arbitrary<infer T> ? T : never;

/** Checks every plan that is not refused, and that there are enough of those for the check to mean something. */
function forEveryPath(check: (scenario: Scenario, plan: Plan, states: Observation[]) => void) {
  let long = 0;
  const property = fc.property(scenarios, (scenario) => {
    const plan = scenario.replan(scenario.observed);
    if (plan.problems.length > 0) return;
    if (plan.stages.length > 2) long += 1;
    const states = [scenario.observed];
    for (const stage of plan.stages) states.push(after(states.at(-1), stage));
    check(scenario, plan, states);
  });
  fc.assert(property, { seed: Number(process.env.SEED ?? 20_260_101), numRuns: 1_000 });
  return long;
}

describe('any plan that is not refused', () => {
  it('is legal after every stage, and moves nothing by more than a minor', () => {
    const long = forEveryPath(({ input }, _, states) => {
      for (const [index, state] of states.slice(1).entries()) {
        expect(breaches(state)).toEqual([]);
        for (const [from, to] of moves(states[index], state)) {
          expect(Math.abs(minor(to) - minor(from))).toBeLessThanOrEqual(1);
          const isDown = to.localeCompare(from, 'en', { numeric: true }) < 0;
          expect(isDown && input.allow.length === 0).toBe(false);
        }
      }
    });
    expect(long).toBeGreaterThan(100);
  });

  it('ends with every node at the target, or named as left behind', () => {
    const long = forEveryPath(({ input, skipped }, { leftBehind, warnings }, states) => {
      for (const { name, talos, kubelet, pods, labels, annotations } of states.at(-1).nodes) {
        const running = [kubelet, ...Object.values(pods).map(({ image }) => tagOf(image))];
        const pin = annotations['talos-belay/version'];
        const isThere =
          (!input.talos || talos === (pin ?? input.talos.version)) &&
          (!input.kubernetes || running.every((each) => each === input.kubernetes.version));
        const hasExcuse = 'out' in labels || skipped.length > 0 || pin !== undefined;
        expect(isThere || (leftBehind.includes(name) && hasExcuse && warnings.length > 0)).toBe(true);
      }
    });
    expect(long).toBeGreaterThan(100);
  });

  it('leaves the rest of the same path when it is made again after each stage', () => {
    const long = forEveryPath(({ replan }, { stages, leftBehind }, states) => {
      for (const [done, state] of states.entries()) {
        expect(replan(state)).toMatchObject({ stages: stages.slice(done), leftBehind, problems: [] });
      }
    });
    expect(long).toBeGreaterThan(100);
  });
});

it('refuses no upgrade of a uniform cluster to a pair that Talos supports', () => {
  const pairs = Object.entries(SUPPORTED).flatMap(([talos, [low]]) =>
    [0, 1, 2, 3, 4, 5].map((step) => ({ talos: `v1.${talos}.2`, kubernetes: `v1.${low + step}.2` })),
  );
  for (const from of pairs) {
    for (const to of pairs.filter(
      (pair) => minor(pair.talos) >= minor(from.talos) && minor(pair.kubernetes) >= minor(from.kubernetes),
    )) {
      expect(planFor(cluster({ cp: {}, w: {} }, from), to)).toMatchObject({ problems: [], leftBehind: [] });
    }
  }
});
