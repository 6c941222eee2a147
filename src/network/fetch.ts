import { Agent, fetch, Headers, Pool, ProxyAgent, type RequestInit, type Response } from 'undici';
import { basicAuthorization, loginOf } from './address.js';
import { proxyFor } from './proxy.js';

export type { Response };

/** `fetch`, as Go's HTTP client does it: through the environment's proxy, and with a login that the URL holds. */
export async function fetchOutside(url: string, init: RequestInit, env = process.env): Promise<Response> {
  const target = new URL(url);
  const headers = new Headers(init.headers);
  const login = loginOf(target);
  if (login && !headers.has('authorization')) headers.set('authorization', basicAuthorization(login));
  Object.assign(target, { username: '', password: '' });

  // The choice is made for each origin, since a download may be redirected.
  const factory = (origin: string | URL) => {
    const proxy = proxyFor(new URL(origin), { speaks: ['http', 'https'], env });
    // Proxies commonly allow tunnels only to port 443, so plain HTTP is handed over as a request.
    return proxy ? new ProxyAgent({ uri: proxy.href, proxyTunnel: false }) : new Pool(origin);
  };
  return fetch(target, { ...init, headers, dispatcher: new Agent({ factory }) });
}
