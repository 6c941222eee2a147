import type { ChannelOptions } from '@grpc/grpc-js';
import { loginOf } from './address.js';
import { proxyFor } from './proxy.js';

/** Go's gRPC goes by `HTTPS_PROXY` even without TLS. Ours can speak only plain HTTP to a proxy. */
export function grpcProxyFor(address: string, configured?: string): URL | undefined {
  return proxyFor(new URL(`https://${address}`), { speaks: ['http'], configured });
}

/** What grpc-js must dial, and with which options, to reach `address`. */
export function grpcRoute(address: string, proxy: URL | undefined): { dial: string; options: ChannelOptions } {
  // Left to itself, it sends even loopback to `http_proxy`, and knows no variable in capitals.
  const options = { 'grpc.enable_http_proxy': 0 };
  if (!proxy) return { dial: address, options };
  const login = loginOf(proxy);
  return {
    dial: proxyAddress(proxy),
    options: {
      ...options,
      'grpc.default_authority': address,
      'grpc.http_connect_target': `dns:${address}`,
      ...(login && { 'grpc.http_connect_creds': `${login.username}:${login.password}` }),
    },
  };
}

export function proxyAddress({ hostname, port }: URL): string {
  return `${hostname}:${port || 80}`;
}
