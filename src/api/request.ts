// These types follow from the request's schema. The schema itself stays out of the sandbox: activities do the parsing.
export type {
  GivenRequest,
  HealthCheck,
  Hook,
  HookPhase,
  Patch,
  Request,
  RequestInput,
  Silence,
  Window,
} from '../domain/request/request.js';
