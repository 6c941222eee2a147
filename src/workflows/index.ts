export { clusterUpgrade as 'cluster-upgrade' } from './cluster-upgrade.js';
