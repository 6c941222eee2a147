import { status } from '@grpc/grpc-js';
import { command } from '../api/command.js';
import { type Finding, type Severity, Trouble } from '../api/finding.js';
import type { Reason } from '../api/reasons.js';
import { etcdStatusCommand, kernelLogCommand, reachCommand, serviceLogCommand } from '../domain/commands.js';
import { NOTHING_WRITTEN } from '../domain/node/install-log.js';

export interface Callee {
  /** The Node's name, where it is known. */
  name?: string;
  /** Absent when the call is for whichever endpoint answers. */
  address?: string;
  /** What messages call it, when it has no name. */
  description?: string;
}

/** A failed Talos call. This is the one place that decides what each failure calls for. */
export class TalosError extends Trouble {
  override readonly name = 'TalosError';

  constructor(
    readonly code: status,
    readonly details: string,
    method: string,
    callee: Callee,
  ) {
    const fitToShow = method === 'ApplyConfiguration' ? (details.match(CONFIG_VERDICT)?.[0] ?? status[code]) : details;
    const [severity, finding] = judge(code, fitToShow, method, callee);
    super(severity, { ...finding, node: callee.name });
  }

  /** Whether Talos is known to have turned the call down. After any other failure it may have taken effect. */
  get refused(): boolean {
    const { code, details } = this;
    return REFUSALS.has(code) || LEGACY_REFUSAL.test(details) || NOTHING_WRITTEN.test(details) || details === TOO_LATE;
  }

  /** Whether another endpoint might get an answer. */
  get worthAnotherEndpoint(): boolean {
    return NO_ANSWER.has(this.code) || WRONG_ENDPOINT.test(this.details);
  }
}

/** Whether a node simply did not answer, as when it reboots. */
export function isUnreachable(error: unknown): error is TalosError {
  return error instanceof TalosError && error.finding.reason === 'Unreachable';
}

/** The details of a call that we held back ourselves. */
export const TOO_LATE = 'the node was read too long ago to act on';

const NO_ANSWER = new Set([status.UNAVAILABLE, status.DEADLINE_EXCEEDED, status.CANCELLED]);
const REFUSALS = new Set([
  status.INVALID_ARGUMENT,
  status.FAILED_PRECONDITION,
  status.PERMISSION_DENIED,
  status.UNIMPLEMENTED,
]);

// The legacy Upgrade sets no status codes: an unhealthy etcd member even surfaces as DEADLINE_EXCEEDED.
const LEGACY_REFUSAL = /error validating (installer image|etcd for upgrade)|failed to acquire upgrade mutex/;
const WRONG_ENDPOINT = /no request forwarding|only available on control plane nodes/;
const BAD_CERTIFICATE =
  /unable to verify|self.signed|unknown (ca|authority)|bad certificate|altnames|signature failure/i;
/** A refusal of a machine config may quote it, keys and all. Only these parts are known not to. */
const CONFIG_VERDICT =
  /[\w.]+ is too (new|old) to be used with Talos [\w.-]+|is already set in v1alpha1 config|immediate mode|already in progress/;
const MISSING_IMAGE = /not found|manifest unknown|unauthorized|access denied|\b40[13]\b/i;

const SHOW_CONTEXT = command('See the context', 'talosctl', 'config', 'info');

function judge(code: status, details: string, method: string, callee: Callee): [Severity, Finding] {
  const { name, address, description = 'the Talos API' } = callee;
  const who = name ?? description;
  const about = (reason: Reason, message: string, look = kernelLogCommand(address)) => ({
    reason,
    message,
    commands: [look],
  });
  const isPull = method.endsWith('Pull') || details.includes('error validating installer image');

  if (/error validating etcd|upgrade mutex/.test(details)) {
    return ['transient', about('EtcdUnhealthy', `${who} will not upgrade yet: ${details}`, etcdStatusCommand(address))];
  }
  if (isPull && MISSING_IMAGE.test(details)) {
    return ['needs-person', about('ImageUnavailable', `${who} cannot pull an image: ${details}`)];
  }
  if (method.endsWith('Pull') && code === status.DEADLINE_EXCEEDED) {
    // Talos keeps retrying a registry that refuses it or cannot be reached, and says so only in its log.
    const message = `${who} did not finish pulling an image in the 20 minutes that Talos allows. Its log may say why.`;
    return ['needs-person', about('PullStalled', message, serviceLogCommand(address, 'machined'))];
  }
  if (NO_ANSWER.has(code)) {
    // The details name endpoints and timings that change from one look to the next, so only their gist is shown.
    const cause = BAD_CERTIFICATE.test(details)
      ? 'its certificate does not match the talosconfig'
      : /name resolution|ENOTFOUND/i.test(details)
        ? 'its name does not resolve'
        : 'it does not answer';
    return ['transient', about('Unreachable', `Cannot reach ${who}: ${cause}.`, reachCommand(address))];
  }
  if (WRONG_ENDPOINT.test(details)) {
    const message = `Cannot reach ${who}: only control planes forward calls, and none answers as an endpoint.`;
    return ['transient', about('Unreachable', message, SHOW_CONTEXT)];
  }
  if (code === status.PERMISSION_DENIED) {
    const message = `${who} refused ${method} (${details}). Belay needs the os:admin role.`;
    return ['needs-person', about('Forbidden', message, SHOW_CONTEXT)];
  }
  const permanent = REFUSALS.has(code) && !details.includes('already in progress');
  return permanent
    ? ['needs-person', about('TalosRefused', `${who} refused ${method}: ${details}`)]
    : ['transient', about('TalosError', `${method} failed on ${who}: ${details}`)];
}
