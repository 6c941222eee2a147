import { NativeConnection, type ProxyConfig } from '@temporalio/worker';
import type { ConnectionSettings } from '../client/connection.js';
import { loginOf } from '../network/address.js';
import { grpcProxyFor, proxyAddress } from '../network/grpc.js';
import { serveUnverifiedTls } from './unverified-tls.js';

/** A worker's connection is the SDK's native one, which reads no proxy variable and always verifies TLS. */
export async function connectWorker(settings: ConnectionSettings): Promise<NativeConnection> {
  const { address, tls, isUnverified, apiKey, metadata } = settings;
  const outside = grpcProxyFor(address);
  const proxy = isUnverified ? await serveUnverifiedTls(settings, outside) : outside;
  return NativeConnection.connect({
    address,
    tls: isUnverified ? false : tls,
    apiKey,
    metadata,
    proxy: proxy && proxyConfigOf(proxy),
  });
}

function proxyConfigOf(proxy: URL): ProxyConfig {
  return { type: 'http-connect', targetHost: proxyAddress(proxy), basicAuth: loginOf(proxy) };
}
