import { z } from 'zod';
import type { Finding } from '../api/finding.js';
import { kubectl } from '../domain/commands.js';
import type { Kubernetes } from './client.js';
import { unlessAbsent } from './errors.js';

const API = '/apis/tuppr.home-operations.com/v1alpha1';
const SUSPEND = 'tuppr.home-operations.com/suspend';

/** In these phases tuppr is changing nodes, suspended or not, since a running Job goes on. */
const WORKING = new Set(['PreHook', 'Draining', 'Upgrading', 'Rebooting', 'PostHook']);
/** From these it starts by itself, unless it is suspended. */
const ABOUT_TO = new Set(['Pending', 'HealthChecking', 'MaintenanceWindow']);

const listSchema = z.object({
  items: z.array(
    z.object({
      metadata: z.object({ name: z.string(), annotations: z.record(z.string(), z.string()).default({}) }),
      status: z.object({ phase: z.string().default('') }).default({ phase: '' }),
    }),
  ),
});

/** tuppr's upgrades that are under way or could start at any moment. */
export async function activeTupprUpgrades(kubernetes: Kubernetes): Promise<Finding[]> {
  const lists = ['talosupgrades', 'kubernetesupgrades'].map(async (resource) => {
    const list = await unlessAbsent(kubernetes.json('GET', `${API}/${resource}`));
    return (list ? listSchema.parse(list).items : [])
      .filter(
        ({ metadata, status }) =>
          WORKING.has(status.phase) || (ABOUT_TO.has(status.phase) && !(SUSPEND in metadata.annotations)),
      )
      .map(({ metadata, status }) => active(`${resource}/${metadata.name}`, status.phase));
  });
  return (await Promise.all(lists)).flat();
}

function active(object: string, phase: string): Finding {
  const message = `tuppr's ${object} is active (${phase}). Let it finish, or suspend it.`;
  return { reason: 'TupprActive', message, commands: [kubectl('See the upgrade', 'get', object)] };
}
