// `talos-belay/activities`: for a worker of the user's own.
import type { ActivitySettings } from '../operations/settings.js';
import * as internal from './index.js';

export type { ActivitySettings };

/** Everything that Belay's workflows call, for `Worker.create`. What each one takes is between it and the workflows. */
export function createActivities(settings: ActivitySettings): Record<string, (...args: never[]) => Promise<unknown>> {
  return { ...internal.createActivities(settings) };
}
