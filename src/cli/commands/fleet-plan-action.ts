import pMap from 'p-map';
import { type Finding, Trouble } from '../../api/finding.js';
import {
  about,
  aliasProblems,
  type Fleet,
  type FleetPlan,
  type Member,
  showFleetPlan,
} from '../../api/fleet-upgrade.js';
import type { Plan } from '../../api/plan.js';
import { readFleetFile } from '../../input/fleet-file.js';
import { planAsAdministrator } from '../../operations/plan.js';
import { wholeRequest } from '../../operations/request.js';
import type { ActivitySettings } from '../../operations/settings.js';
import { activitySettingsOf, parseSettings } from '../../worker/settings.js';
import { ExitCode, exitCodeOfRefusal } from '../exit.js';
import type { ClusterOptions } from '../options.js';
import { renderFleetPlan, renderFleetPlanMarkdown } from '../render/fleet-plan.js';
import { printJson } from '../render/run-view.js';
import { colorsFor } from '../render/text.js';

export interface FleetPlanOptions extends ClusterOptions {
  file: string;
  output: 'text' | 'json' | 'markdown';
}

const READERS = 8;

export async function printFleetPlan(options: FleetPlanOptions): Promise<number> {
  const { fleet } = await readFleetFile(options.file);
  const plan = await planFleet(fleet, activitySettingsOf(parseSettings(options)));
  if (options.output === 'json') printJson(showFleetPlan(plan));
  else if (options.output === 'markdown') console.log(renderFleetPlanMarkdown(plan));
  else console.log(renderFleetPlan(plan, colorsFor(process.stdout)));
  return plan.problems.length > 0 ? exitCodeOfRefusal(plan.problems) : ExitCode.done;
}

async function planFleet(fleet: Fleet, settings: ActivitySettings): Promise<FleetPlan> {
  const read = async (member: Member) => ({ ...member, ...(await planCluster(member, settings)) });
  const clusters = await pMap(fleet.clusters, read, { concurrency: READERS });
  return {
    fleet: fleet.name,
    waves: fleet.waves.map((wave, index) => ({
      ...wave,
      clusters: clusters.filter((one) => one.wave === index + 1).map(({ name, plan }) => ({ name, plan })),
    })),
    problems: [
      ...clusters.flatMap(({ name, problems }) => problems.map((problem) => about(name, problem))),
      ...aliasProblems(clusters.map(({ name, plan }) => ({ name, clusterId: plan?.clusterId }))),
    ],
    warnings: clusters.flatMap(({ name, plan }) => plan?.warnings.map((warning) => about(name, warning)) ?? []),
  };
}

/** A cluster that cannot be read is one more problem, and does not hide those of the others. */
async function planCluster(
  { name, request }: Member,
  settings: ActivitySettings,
): Promise<{ plan?: Plan; problems: Finding[] }> {
  try {
    const plan = await planAsAdministrator(name, wholeRequest(request), settings);
    return { plan, problems: plan.problems };
  } catch (error) {
    if (error instanceof Trouble) return { problems: [error.finding] };
    throw error;
  }
}
