import { kubernetesRange, NEWEST_TALOS_MINOR, newestPatch } from '../compatibility.js';
import { type Finding, shellWord } from '../finding.js';
import { chooseInstaller } from '../installer.js';
import type { Observation } from '../observation.js';
import { IMAGE_ANNOTATION } from '../overrides.js';
import type { Plan, PlanLimits, Stage } from '../plan.js';
import { type Request, targetOf } from '../request.js';
import { isPrerelease, minorOf } from '../version.js';
import { type Fleet, fleetOf } from './fleet.js';
import { type Course, courseOf, nextHop } from './kubernetes-hop.js';
import type { Move, Obstacle } from './move.js';
import { inTurn } from './order.js';
import { downgrades, quorumLoss, unreachableTargets } from './refusals.js';
import { remainderOf } from './remainder.js';
import { nextTalosMove, wishOf } from './talos-stage.js';

type Findings = Pick<Plan, 'problems' | 'warnings'>;

/**
 * The stages that take a cluster from what was observed to what is requested. The result depends on nothing else, so
 * planning again after a stage yields the rest of the same path.
 */
export function plan(observation: Observation, request: Request, limits: PlanLimits): Plan {
  const fleet = fleetOf(observation, request, limits);
  const turn = inTurn(observation);
  fleet.members.sort((a, b) => turn(a.node, b.node));
  const course = courseOf(request, limits);

  const impossible = unreachableTargets(fleet, request);
  const unasked = impossible.length > 0 ? [] : downgrades(fleet, request);
  const { stages, ...path } = impossible.length > 0 ? NO_PATH : walk(fleet, request, course);
  const installers = addInstallers(stages, fleet, request);
  const remainder = remainderOf(fleet, request, course);
  return {
    cluster: observation.cluster,
    clusterId: observation.clusterId,
    target: targetOf(request),
    nodes: observation.nodes.map(({ name, role, address, talos = 'unknown', kubelet = 'unknown' }) => {
      return { name, role, address, talos, kubelet };
    }),
    stages,
    leftBehind: remainder.leftBehind,
    problems: distinct(
      impossible,
      unasked,
      fleet.problems,
      path.problems,
      quorumLoss(fleet, stages, request),
      installers.problems,
    ),
    warnings: distinct(
      path.warnings,
      remainder.warnings,
      stages.flatMap((stage) => untried(stage, request)),
      installers.warnings,
    ),
  };
}

const NO_PATH: { stages: Stage[] } & Findings = { stages: [], problems: [], warnings: [] };

/** Talos goes first. A Kubernetes hop comes before it only when it is half done, or when Talos needs it. */
function walk(fleet: Fleet, request: Request, course: Course | undefined): { stages: Stage[] } & Findings {
  const stages: Stage[] = [];
  const isOpen = (move: Move | undefined) => move?.obstacles.length === 0;
  for (;;) {
    const talos = nextTalosMove(fleet, request);
    const hop = course && nextHop(fleet, course);
    const hopMayGo = !talos || hop?.resumes || talos.obstacles.some(({ wantsHop }) => wantsHop);
    const move = (hopMayGo ? [hop, talos] : [talos]).find(isOpen);
    if (!move) return { stages, ...explain(talos, hopMayGo ? hop : undefined) };
    stages.push(move.stage);
    move.apply();
  }
}

/** The path has ended. If it ended short because of skipped nodes alone, the rest is left out and not refused. */
function explain(talos: Move | undefined, hop: Move | undefined): Findings {
  // Talos only waits for the hop, so the hop's obstacles are the cause.
  const causes = [...(hop?.obstacles ?? []), ...(talos?.obstacles.filter(({ wantsHop }) => !(wantsHop && hop)) ?? [])];
  const findingOf = ({ excused: _excused, wantsHop: _wantsHop, ...finding }: Obstacle): Finding => finding;
  const problems = causes.filter(({ excused }) => !excused).map(findingOf);
  if (problems.length > 0) return { problems, warnings: [] };
  const what = `Kubernetes ${hop?.stage.to}${talos ? `, and Talos ${talos.stage.to} which needs it,` : ''}`;
  const leftOut = (cause: Obstacle) => ({
    ...findingOf(cause),
    reason: 'HopLeftOut',
    message: `The hop to ${what} is left out. ${cause.message}`,
  });
  return { problems, warnings: causes.map(leftOut) };
}

function addInstallers(stages: Stage[], { members }: Fleet, { talos }: Request): Findings {
  const findings: Findings = { problems: [], warnings: [] };
  const byName = new Map(members.map((member) => [member.node.name, member]));
  for (const step of stages.flatMap((stage) => (stage.kind === 'talos' ? stage.nodes : []))) {
    const member = byName.get(step.name);
    const machine = member?.node.machine;
    if (!talos || !member || !machine) continue;
    const installer = chooseInstaller(machine, machine.images.installer.image, wishOf(member, talos), step.version);
    const about = {
      node: step.name,
      remedy: `kubectl annotate node ${shellWord(step.name)} ${IMAGE_ANNOTATION}=REPOSITORY`,
    };
    if (!installer.ok) {
      const message = `No installer is safe for ${step.name}: ${installer.cause}.`;
      findings.problems.push({ reason: installer.reason, message, ...about });
      continue;
    }
    step.image = installer.image;
    if (installer.schematic) step.schematic = installer.schematic;
    if (installer.caution) {
      findings.warnings.push({ reason: 'InstallerInDoubt', message: `${step.name}: ${installer.caution}.`, ...about });
    }
  }
  return findings;
}

/** Versions that Belay goes to without knowing them. */
function untried({ kind, to }: Stage, request: Request): Finding[] {
  const product = kind === 'talos' ? 'Talos' : 'Kubernetes';
  const minor = minorOf(to);
  const newest = kind === 'talos' ? NEWEST_TALOS_MINOR : kubernetesRange(NEWEST_TALOS_MINOR).newest;
  const isGuess = to !== request[kind]?.version && !request[kind]?.via.includes(to) && to === `v1.${minor}.0`;
  const findings = [
    minor > newest && {
      reason: 'UnknownMinor',
      message: `${product} 1.${minor} is newer than Belay's compatibility table, which is assumed to keep its pattern.`,
    },
    isGuess &&
      !newestPatch(kind, minor) && {
        reason: 'UnknownPatch',
        message: `Belay knows no patch of ${product} 1.${minor} and passes through ${to}. Name one in ${kind}.via.`,
      },
    isPrerelease(to) && { reason: 'Prerelease', message: `${product} ${to} is a pre-release.` },
  ];
  return findings.filter((finding) => finding !== false);
}

function distinct(...lists: Finding[][]): Finding[] {
  return [...new Map(lists.flat().map((finding) => [finding.message + finding.node, finding])).values()];
}
