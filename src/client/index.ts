// `talos-belay`: the client, for a program outside Temporal.
export type * from '../api/types.js';
export { type Migration, type MigrationOptions, migrateRuns } from '../migration/migrate.js';
export * from './belay-client.js';
export type { ConnectOptions } from './connection.js';
export * from './errors.js';
export * from './fleet-handle.js';
export type * from './run-handle.js';
export type { RunStatus } from './run-status.js';
export type * from './upgrade-handle.js';
