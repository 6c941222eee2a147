import { Trouble } from '../api/finding.js';

/** Why a call failed, in words that cannot hold its address or its headers. */
export function causeOf(error: unknown): string {
  if (!(error instanceof Error)) return 'the request failed';
  if (error instanceof Trouble) return error.message;
  const [, status] = /^(?:Proxy response \(|Bad response: )(\d+)/.exec(error.message) ?? [];
  if (status) return `the proxy answered ${status}`;
  return 'code' in error && typeof error.code === 'string' ? error.code : causeOf(error.cause);
}
