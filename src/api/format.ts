/** The `format` of the state that a workflow hands to its continuation. Its memo has the same, under the same key. */
export const CARRIED_FORMAT = 1;
