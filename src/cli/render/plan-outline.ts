import type { KubernetesNode, KubernetesStage, Plan, Stage } from '../../api/plan.js';
import { describeStage, rebootsIn } from '../../api/stages.js';

/** A plan as headings and rows, for the terminal and for Markdown alike. Nothing in it is escaped yet. */
export interface Outline {
  title: string;
  stages: { title: string; columns: string[]; rows: string[][]; note?: string }[];
  verdict: string;
}

export function outlineOf(plan: Plan): Outline {
  const { talos, kubernetes } = plan.target;
  const target = [talos && `Talos ${talos}`, kubernetes && `Kubernetes ${kubernetes}`].filter(Boolean).join(', ');
  const running = new Map(plan.nodes.map((node) => [node.name, node.talos]));
  const stages = plan.stages.map((stage, index) => {
    const reboots = rebootsIn(stage).length;
    const title = `${index + 1}. ${describeStage(stage)}${reboots > 0 ? `: ${count(reboots, 'reboot')}` : ''}`;
    return { title, ...tableOf(stage, running) };
  });
  return {
    title: `Plan for ${plan.cluster} (${count(plan.nodes.length, 'node')}): ${target}`,
    stages,
    verdict: verdictOf(plan),
  };
}

/** `running` holds each node's Talos version, and moves along with the plan. */
function tableOf(stage: Stage, running: Map<string, string>): Omit<Outline['stages'][number], 'title'> {
  switch (stage.kind) {
    case 'talos': {
      const rows = stage.nodes.map(({ name, role, version, image }) => {
        const from = running.get(name) ?? '';
        running.set(name, version);
        return [name, role, from, image ?? 'chosen once the node answers'];
      });
      return { columns: ['Node', 'Role', 'From', 'Installer'], rows };
    }
    case 'kubernetes': {
      const rows = stage.nodes.map((node) => [node.name, node.role, componentsOf(node)]);
      return { columns: ['Node', 'Role', 'Components'], rows, note: noteOn(stage) };
    }
  }
}

function componentsOf({ images }: KubernetesNode): string {
  return Object.keys(images).join(', ');
}

function noteOn({ nodes, manifests }: KubernetesStage): string {
  const images = new Set(nodes.flatMap((node) => Object.values(node.images)));
  return [...images, ...(manifests ? ['The bootstrap manifests are synced last.'] : [])].join('\n');
}

function verdictOf({ stages, problems, warnings, leftBehind }: Plan): string {
  if (problems.length > 0) return `Refused: ${count(problems.length, 'problem')}. Nothing was changed.`;
  const reboots = stages.flatMap(rebootsIn).length;
  const work = stages.length > 0 ? [count(stages.length, 'stage'), count(reboots, 'reboot')] : ['Nothing to do'];
  const rest = [
    leftBehind.length > 0 && `${count(leftBehind.length, 'node')} left behind`,
    warnings.length > 0 && count(warnings.length, 'warning'),
  ];
  // What a Node that is down last reported proves nothing.
  const isAnyDown = warnings.some(({ reason }) => reason === 'Unreachable' || reason === 'NodeNotReady');
  const isCurrent = stages.length === 0 && leftBehind.length === 0 && !isAnyDown;
  return `${isCurrent ? 'Up to date. ' : ''}${[...work, ...rest].filter(Boolean).join(', ')}.`;
}

function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`;
}
