// These types follow from the claim's schema, which stays out of the sandbox.
export type { Claim, Failure, Purpose } from '../domain/node/claim.js';
