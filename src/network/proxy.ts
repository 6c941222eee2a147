import { BlockList, isIP } from 'node:net';
import { Trouble } from '../api/finding.js';
import { hostOf, parseAddress } from './address.js';

const NEVER_PROXIED = ['localhost', '127.0.0.0/8', '::1'];
const ANY_PORT = 0;

export interface ProxyOptions {
  /** The schemes of proxy that the caller's library speaks. */
  speaks: string[];
  /** The `proxy-url` of a talosconfig or a kubeconfig. It outranks the variables, and `direct` means none. */
  configured?: string;
  env?: NodeJS.ProcessEnv;
}

/**
 * The proxy that kubectl, talosctl and temporal would take to a URL. The libraries that make our connections each read
 * these variables in another way, or not at all, so they are told the answer.
 */
export function proxyFor(target: URL, { speaks, configured, env = process.env }: ProxyOptions): URL | undefined {
  const variable = target.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const read = (name: string) => (env[name] || env[name.toLowerCase()] || '').trim();
  const text = configured || read(variable);
  if (!text || configured === 'direct') return undefined;
  if (!configured && [...NEVER_PROXIED, ...read('NO_PROXY').split(',')].some((entry) => covers(entry, target))) {
    return undefined;
  }

  const proxy = URL.parse(text.includes('://') ? text : `http://${text}`);
  if (proxy?.hostname && speaks.includes(proxy.protocol.slice(0, -1))) return proxy;
  // The value may hold a password.
  const fault = `${configured ? 'proxy-url' : variable} is not a URL that begins with ${speaks.join(':// or ')}://`;
  const wayOn = configured ? 'Mend it.' : `Mend it, or add ${hostOf(target)} to NO_PROXY.`;
  const message = `Cannot reach ${target.host} through a proxy: ${fault}. ${wayOn}`;
  throw new Trouble('needs-person', { reason: 'BadProxy', message });
}

/** What to put after an address in a message. */
export function through(proxy: URL | undefined): string {
  return proxy ? ` through the proxy ${proxy.host}` : '';
}

/** Whether one entry of `NO_PROXY` takes in a URL. As in Go, an entry that makes no sense takes in nothing. */
function covers(written: string, target: URL): boolean {
  const entry = written.trim().toLowerCase();
  const host = hostOf(target);
  if (entry === '*') return true;
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (network) return isWithin(host, network, Number(bits));

  const named = parseAddress(entry.replace(/^\*\./, '.'), ANY_PORT);
  const port = Number(target.port || (target.protocol === 'https:' ? 443 : 80));
  if (!named || ![ANY_PORT, port].includes(named.port)) return false;
  if (isIP(named.host) || isIP(host)) return isWithin(host, named.host);
  return named.host.startsWith('.') ? host.endsWith(named.host) : `.${host}`.endsWith(`.${named.host}`);
}

function isWithin(address: string, network: string, bits?: number): boolean {
  const [family, width] = isIP(network) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  if (!isIP(network) || isIP(address) !== isIP(network) || (bits ?? width) > width) return false;
  const list = new BlockList();
  list.addSubnet(network, bits ?? width, family);
  return list.check(address, family);
}
