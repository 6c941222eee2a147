export type { ClusterProgress, FleetInput, FleetProgress, FleetSignal, FleetSignalInput } from '../domain/fleet.js';
export { FleetBusyError, NoSuchFleetError } from './fleet-errors.js';
export { FleetHandle, type FleetStatus } from './fleet-handle.js';
