import { describe, expect, it } from 'vitest';
import { MachineConfig } from '../../../../src/domain/machine-config/documents.js';
import { kernelArgsOf } from '../../../../src/domain/node/kernel-args.js';
import { parseRequest } from '../../../../src/domain/request/request.js';
import { exposuresOf } from '../../../../src/domain/risks/matching.js';
import { RISKS } from '../../../../src/domain/risks/table.js';
import { cluster, path, planFor } from './cluster.js';

/** A control plane and a worker that both have these traits. */
function exposed({
  config = 'version: v1alpha1',
  talos = 'v1.13.0',
  kubernetes = 'v1.34.3',
  annotations = {},
  ...rest
}) {
  const parsed = new MachineConfig(config);
  const kernelArgs = kernelArgsOf(parsed, 'grub', '');
  const traits = { platform: 'metal', extensions: [], hasKernelModules: false, kernelArgs, ...rest, config: parsed };
  const as = (role) => ({ system: { exposedTo: exposuresOf(role, traits) } });
  return cluster({ cp: as('controlplane'), w: as('worker') }, { talos, kubernetes, annotations });
}

const scheduler = (config: string) => `cluster: { scheduler: { config: ${config} } }`;
const PROFILE = scheduler('{ profiles: [{ schedulerName: a }] }');
const PLUGINS = scheduler('{ profiles: [{ plugins: { score: { disabled: [{ name: ImageLocality }] } } }] }');
const INTEGER = scheduler('{ profiles: [{ pluginConfig: [{ args: { weight: 1 } }] }] }');
const install = (uki: boolean) => `machine: { install: { extraKernelArgs: [a], grubUseUKICmdline: ${uki} } }`;
const etcd = (section: string) => ({ talos: 'v1.13.9', config: `cluster: { etcd: ${section} }` });
const IPVS = { talos: 'v1.13.9', config: 'cluster: { proxy: { mode: ipvs } }' };

/** The risk, a target that has it, the nodes that it names, a cluster that it hurts, and one that it just misses. */
const ROWS: [string, string, string, object, object][] = [
  [
    'nvidia-device-plugin',
    'v1.13.9',
    'cp, w',
    { talos: 'v1.12.6', extensions: ['nonfree-kmod-nvidia-lts'] },
    { extensions: ['zfs'] },
  ],
  ['kernel-modules', 'v1.13.1', 'cp, w', { hasKernelModules: true }, { hasKernelModules: false }],
  ['scheduler-config', 'v1.13.2', 'cp', { config: PROFILE, kubernetes: 'v1.35.4' }, { kubernetes: 'v1.36.3' }],
  ['scheduler-plugins', 'v1.13.2', 'cp', { config: PLUGINS }, { config: PROFILE }],
  ['scheduler-integers', 'v1.13.3', 'cp', { config: INTEGER }, { config: PLUGINS }],
  ['uki-kernel-args', 'v1.13.4', 'cp, w', { config: install(true) }, { config: install(false) }],
  ['uki-kernel-args', 'v1.13.9', 'cp, w', { config: install(true) }, { platform: 'hcloud' }],
  [
    'etcd-pin',
    'v1.14.0',
    'cp',
    etcd('{ image: "e.example/etcd:3.5.21-0" }'),
    etcd('{ image: "e.example/etcd:v3.6.12" }'),
  ],
  [
    'etcd-args',
    'v1.14.0',
    'cp',
    etcd('{ extraArgs: { feature-gates: a } }'),
    etcd('{ extraArgs: { discovery-srv: a } }'),
  ],
  ['etcd-args', 'v1.14.0-rc.1', 'cp', etcd('{ extraArgs: { experimental-x: a } }'), etcd('{}')],
  [
    'apiserver-tls-version',
    'v1.14.0',
    'cp',
    { config: 'cluster: { apiServer: { extraArgs: { tls-min-version: a } } }' },
    { config: PROFILE },
  ],
  ['ipvs', 'v1.14.0', 'cp, w', IPVS, { config: 'cluster: { proxy: { mode: ipvs, disabled: true } }' }],
  [
    'ipvs',
    'v1.14.0',
    'cp, w',
    { ...IPVS, config: 'cluster: { proxy: { extraArgs: { proxy-mode: [ipvs] } } }' },
    { config: `${IPVS.config}\nmachine: { kernel: { modules: [{ name: ip_vs }] } }` },
  ],
];

describe.each(ROWS)('the risk %s of %s', (name, talos, nodes, hurt, missed) => {
  const { source, mendedIn, atEachInstall } = RISKS.find((risk) => risk.name === name);

  it('refuses the plan, with its nodes, its source and the ways on', () => {
    const { problems } = planFor(exposed(hurt), { talos });
    expect(problems).toMatchObject([{ reason: 'KnownRisk' }]);
    for (const part of [`applies to ${nodes}.`, source, mendedIn ?? 'No release mends it', `allow: [risk/${name}]`]) {
      expect(problems[0].message).toContain(part);
    }
  });

  it('is accepted by its name, and still shown', () => {
    const { problems, warnings } = planFor(exposed(hurt), { talos, allow: [`risk/${name}`] });
    expect(problems).toEqual([]);
    expect(warnings).toContainEqual(expect.objectContaining({ reason: 'RiskAccepted' }));
  });

  it('leaves alone a cluster that it misses, and the release that mends it', () => {
    expect(planFor(exposed({ ...hurt, ...missed }), { talos }).problems).toEqual([]);
    expect(mendedIn ? planFor(exposed(hurt), { talos: mendedIn }).problems : []).toEqual([]);
  });

  it('refuses the way out of the bad release only if the installer would', () => {
    const next = talos.replace(/\d+$/, (patch) => String(Number(patch) + 1));
    const { problems } = planFor(exposed({ ...hurt, talos }), { talos: next });
    expect(problems.filter(({ message }) => message.includes(`risk/${name}`))).toHaveLength(atEachInstall ? 1 : 0);
  });
});

it('has a row for every risk that can be matched', () => {
  expect(new Set(ROWS.map(([name]) => name))).toEqual(
    new Set(RISKS.filter(({ when }) => when).map(({ name }) => name)),
  );
});

it('warns of a risk that nothing in the cluster can show, until it is accepted', () => {
  const about = (allow) =>
    planFor(exposed({ talos: 'v1.13.9' }), { talos: 'v1.14.0', allow }).warnings.filter(({ message }) =>
      /2379/.test(message),
    );
  expect(about([])).toMatchObject([{ reason: 'PossibleRisk', node: 'cp' }]);
  expect(about(['risk/etcd-metrics-port'])).toEqual([]);
});

it('warns of a risk for a node that could not be read', () => {
  const plan = planFor(cluster({ cp: {}, w: { down: true } }, { talos: 'v1.13.0' }), { talos: 'v1.13.1' });
  expect(plan).toMatchObject({ problems: [], warnings: [{ reason: 'PossibleRisk', node: 'w' }] });
});

it('finds a risk that a Kubernetes hop brings on the Talos that already runs', () => {
  const { problems } = planFor(exposed({ config: PROFILE, talos: 'v1.13.2' }), { kubernetes: 'v1.35.4' });
  expect(problems).toMatchObject([{ reason: 'KnownRisk', node: 'cp' }]);
});

it('finds a risk in a stop that was asked for', () => {
  const { problems } = planFor(exposed({ config: INTEGER }), { talos: { version: 'v1.13.9', via: ['v1.13.3'] } });
  expect(problems).toMatchObject([{ message: expect.stringMatching(/^Talos v1.13.3 /) }]);
});

it('chooses a stop that avoids a risky patch', () => {
  const pinned = { talos: 'v1.12.11', annotations: { 'talos-belay/version': 'v1.14.0' }, config: INTEGER };
  const plan = planFor(exposed(pinned), { talos: 'v1.13.3' });
  expect([plan.problems, path(plan)]).toEqual([[], ['talos v1.13.3: w', 'talos v1.13.9: cp', 'talos v1.14.0: cp w']]);
});

it('suggests the right name for a misspelt risk', () => {
  expect(parseRequest({ talos: 'v1.13.9', allow: ['risk/etcd-pins'] })).toMatchObject({
    problems: [{ message: expect.stringContaining('risk/etcd-pin') }],
  });
});
