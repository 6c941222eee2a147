export { clusterUpgrade as 'cluster-upgrade' } from './cluster-upgrade.js';
export { fleetUpgrade as 'fleet-upgrade' } from './fleet/fleet-upgrade.js';
