import { z } from 'zod';
import { type Severity, Trouble } from '../api/finding.js';
import { kubectl } from '../domain/commands.js';

const statusSchema = z.object({
  reason: z.string().default(''),
  message: z.string().default(''),
  details: z
    .object({
      causes: z
        .array(
          z.object({ reason: z.string().default(''), message: z.string().default(''), field: z.string().optional() }),
        )
        .default([]),
    })
    .default({ causes: [] }),
});

const LIST_PERMISSIONS = kubectl('See what is allowed', 'auth', 'can-i', '--list');
const CHECK_READINESS = kubectl('Check the API server', 'get', '--raw', '/readyz?verbose');

/** A refusal by the API server. This is the one place that decides what each calls for. */
export class KubernetesError extends Trouble {
  override readonly name = 'KubernetesError';
  readonly status: z.infer<typeof statusSchema>;

  constructor(
    readonly code: number,
    body: string,
    method: string,
    path: string,
  ) {
    const status = parseStatus(body);
    const resource = path.replace(/\?.*/, '');
    // A validation message quotes the values that it rejects.
    const cause = resource.includes('/secrets') ? status.reason : status.message;
    super(
      severityOf(code, status.message),
      code === 409 && status.reason === 'Conflict'
        ? { reason: 'Conflict', message: `Something else keeps changing ${resource} while Belay writes it.` }
        : {
            reason: code === 403 ? 'Forbidden' : 'KubernetesError',
            message: `Kubernetes answered ${code} to ${method} ${resource}${cause ? `: ${cause}` : '.'}`,
            commands: [code === 403 ? LIST_PERMISSIONS : CHECK_READINESS],
          },
    );
    this.status = status;
  }
}

export function hasStatus(error: unknown, ...codes: number[]): error is KubernetesError {
  return error instanceof KubernetesError && codes.includes(error.code);
}

/** The object has changed, or come to exist, since it was read. */
export function isConflict(error: unknown): boolean {
  return hasStatus(error, 409);
}

/** Turns a 404 into undefined. */
export async function unlessAbsent<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (hasStatus(error, 404)) return undefined;
    throw error;
  }
}

/** The API server reports these as 500, though no retry can cure them. */
const PERMANENT_500 =
  /more than one PodDisruptionBudget|field not declared in schema|failed to create typed patch object/i;

function severityOf(code: number, message: string): Severity {
  if (code >= 500) return PERMANENT_500.test(message) ? 'needs-person' : 'transient';
  // After a 401 the kubeconfig is fetched again; after a 409 the next look reads the object again.
  return [401, 408, 409, 410, 429].includes(code) ? 'transient' : 'needs-person';
}

function parseStatus(body: string): z.infer<typeof statusSchema> {
  try {
    return statusSchema.parse(JSON.parse(body));
  } catch {
    return statusSchema.parse({});
  }
}
