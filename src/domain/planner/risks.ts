import type { Finding } from '../../api/finding.js';
import type { Verdict } from '../../api/plan.js';
import type { Reason } from '../../api/reasons.js';
import type { Request } from '../request/request.js';
import { comesWith, permissionFor } from '../risks/matching.js';
import { RISKS, type Risk } from '../risks/table.js';
import type { ClusterModel, NodeModel } from './model.js';
import { forEachGroup } from './wording.js';

/** A node that runs a release with a known risk, and either meets its condition or may. */
export interface Exposure {
  risk: Risk;
  node: string;
  talos: string;
  isCertain: boolean;
}

/** The risks that a node would run on a release of Talos, with its Kubernetes as it is now. */
export function exposuresOn(talos: string, { node, parts, exposedTo }: NodeModel): Exposure[] {
  // A node that is down is planned again once it answers, so it is worth a word only about this very release.
  const isUnknown = ({ atEachInstall }: Risk) => !node.machine && !atEachInstall;
  const kubernetes = parts.map(({ version }) => version);
  return RISKS.filter(({ on }) => on !== 'control-planes' || node.role === 'controlplane')
    .filter((risk) => exposedTo.includes(risk.name) || !risk.when || isUnknown(risk))
    .filter((risk) => comesWith(risk, talos, kubernetes))
    .map((risk) => ({ risk, node: node.name, talos, isCertain: exposedTo.includes(risk.name) }));
}

export function exposuresIn({ models }: ClusterModel): Exposure[] {
  return models.flatMap((model) =>
    (model.talos ? exposuresOn(model.talos, model) : []).filter(({ risk }) => !risk.atEachInstall || model.isInstalled),
  );
}

/** Only the risks that the path brings count, so the way out of a bad release is never refused for being in it. */
export function judgeRisks(atStart: Exposure[], onPath: Exposure[], { allow }: Request): Required<Verdict> {
  const keyOf = ({ risk, node }: Exposure) => `${risk.name} ${node}`;
  const present = new Set(atStart.map(keyOf));
  const entered = onPath.filter((exposure) => !present.has(keyOf(exposure)));
  const open = entered.filter(({ risk }) => !allow.includes(permissionFor(risk)));
  const accepted = entered.filter(({ risk, isCertain }) => isCertain && allow.includes(permissionFor(risk)));

  const report = (exposures: Exposure[], reason: Reason, word: (names: string, risk: Risk) => string): Finding[] =>
    forEachGroup(
      exposures.map(({ node, risk }) => [node, risk]),
      (names, risk) => {
        const talos = exposures.find((exposure) => exposure.risk === risk)?.talos;
        return { reason, message: `Talos ${talos} ${risk.harm}. ${word(names, risk)} See ${risk.source}` };
      },
    );
  return {
    problems: report(
      open.filter(({ isCertain }) => isCertain),
      'KnownRisk',
      (names, risk) =>
        `That applies to ${names}.${waysOn(risk)} To accept the risk, add allow: [${permissionFor(risk)}] to the request.`,
    ),
    warnings: [
      ...report(
        open.filter(({ isCertain }) => !isCertain),
        'PossibleRisk',
        (names, risk) => `Belay cannot tell whether that matters on ${names}.${waysOn(risk)}`,
      ),
      ...report(accepted, 'RiskAccepted', (names) => `The request accepts that for ${names}.`),
    ],
  };
}

function waysOn({ mendedIn, wayOn }: Risk): string {
  return `${mendedIn ? ` Talos ${mendedIn} mends it.` : ' No release mends it.'}${wayOn ? ` ${wayOn}.` : ''}`;
}
