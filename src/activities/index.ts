import { Clusters } from './clusters.js';
import { lockActivities } from './lock.js';
import type { ActivitySettings } from './settings.js';

export { Clusters } from './clusters.js';
export type { ActivitySettings } from './settings.js';

/** Everything that Belay's workflows call. Pass `clusters` to be able to close its connections afterwards. */
export function createActivities(settings: ActivitySettings, clusters = new Clusters(settings)) {
  return {
    ...lockActivities(clusters),
  };
}

export type Activities = ReturnType<typeof createActivities>;
