import { parseRequest, type Request } from '../domain/request/request.js';

/** Fills in the defaults of a request that is known to be valid. */
export function wholeRequest(given: unknown): Request {
  const parsed = parseRequest(given);
  if (parsed.ok) return parsed.request;
  throw new Error(parsed.problems.map(({ message }) => message).join('\n'));
}
