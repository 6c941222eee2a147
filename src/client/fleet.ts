export type {
  ClusterProgress,
  FleetInput,
  FleetProgress,
  FleetSignal,
  FleetSignalInput,
} from '../api/fleet-upgrade.js';
export { FleetBusyError, NoSuchFleetError } from './fleet-errors.js';
export { FleetHandle, type FleetStatus } from './fleet-handle.js';
