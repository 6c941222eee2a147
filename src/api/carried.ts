// These types follow from the schemas of the carried state, which stay out of the sandbox: an activity parses it.
export type * from '../domain/carried/fleet.js';
export type * from '../domain/carried/run.js';
export type * from '../domain/carried/shared.js';

/** The `format` of the state that a workflow hands to its continuation. Its memo has the same, under the same key. */
export const CARRIED_FORMAT = 1;
