import { isIPv6 } from 'node:net';
import { unescape } from 'node:querystring';

export const TEMPORAL_PORT = 7233;

/** `host:port`, with an IPv6 address in brackets. */
export function hostPort(host: string, port: number | string): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

/** A URL's host as sockets and certificates have it, with no brackets. */
export function hostOf({ hostname }: URL): string {
  return hostname.replace(/^\[|]$/g, '');
}

/** Reads a host or an IP address, with a port or without. Nothing, if it is neither. */
export function parseAddress(text: string, defaultPort: number): { host: string; port: number } | undefined {
  if (isIPv6(text)) return { host: text, port: defaultPort };
  // The URL parser drops a scheme's default port, so the address goes through it under a scheme that has none.
  const url = URL.parse(`tcp://${text}`);
  return url?.hostname && url.port !== '0' ? { host: hostOf(url), port: Number(url.port || defaultPort) } : undefined;
}

/** An address as it may be shown, even if it is malformed. */
export function withoutLogin(address: string): string {
  return address.replace(/^(\w+:\/\/)?.*@/s, '$1');
}

/** The user and the password in a URL, if it has either. */
export function loginOf({ username, password }: URL): { username: string; password: string } | undefined {
  return username || password ? { username: unescape(username), password: unescape(password) } : undefined;
}

export function basicAuthorization({ username, password }: { username: string; password: string }): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}
