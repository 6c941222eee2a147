import { approachActivities } from './approach.js';
import { bootActivities } from './boot.js';
import { briefingActivities } from './briefing.js';
import { budgetActivities } from './budget.js';
import { claimActivities } from './claims.js';
import { Clusters } from './clusters.js';
import { componentActivities } from './components.js';
import { drainActivities } from './drain.js';
import { fleetActivities } from './fleet.js';
import { healthActivities } from './health.js';
import { hookActivities } from './hooks.js';
import { installActivities } from './install.js';
import { lockActivities } from './lock.js';
import { manifestActivities } from './manifests.js';
import { notifyActivities } from './notify.js';
import { pullActivities } from './pull.js';
import { searchAttributeActivities } from './search-attribute.js';
import type { ActivitySettings } from './settings.js';
import { silenceActivities } from './silences.js';
import { snapshotActivities } from './snapshot.js';

export { Clusters } from './clusters.js';
export type { ActivitySettings } from './settings.js';

/** Everything that Belay's workflows call. Pass `clusters` to be able to close its connections afterwards. */
export function createActivities(settings: ActivitySettings, clusters = new Clusters(settings)) {
  return {
    ...briefingActivities(clusters, settings),
    ...pullActivities(clusters),
    ...budgetActivities(clusters),
    ...approachActivities(clusters),
    ...drainActivities(clusters),
    ...installActivities(clusters),
    ...bootActivities(clusters),
    ...claimActivities(clusters),
    ...lockActivities(clusters),
    ...componentActivities(clusters),
    ...manifestActivities(clusters),
    ...healthActivities(clusters),
    ...hookActivities(clusters, settings),
    ...silenceActivities(settings),
    ...notifyActivities(settings),
    ...snapshotActivities(clusters, settings),
    ...searchAttributeActivities(),
    ...fleetActivities(),
  };
}

export type Activities = ReturnType<typeof createActivities>;
