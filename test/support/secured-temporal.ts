import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { type ClientHttp2Session, connect, createSecureServer, type Http2Session } from 'node:http2';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { status } from '@grpc/grpc-js';
import { Authority } from '../../src/lab/pki.js';
import { LOOPBACK, portOf } from '../../src/worker/ports.js';

export type SecuredTemporal = Awaited<ReturnType<typeof secureTemporal>>;

export interface SecurityOptions {
  /** What a caller must show. With `nothing`, the front only encrypts. */
  login: 'client-certificate' | 'api-key' | 'nothing';
  /** The names in the server's certificate. Default: `localhost`. */
  hosts?: string[];
}

/**
 * A TLS front on loopback for a real Temporal, as a company's gateway or Temporal Cloud is.
 *
 *     await using front = await secureTemporal(temporal, { login: 'api-key' });
 *     await startWorker({ env: { ...lab.env, ...front.env } });
 */
export async function secureTemporal(temporal: { address: string }, { login, hosts = ['localhost'] }: SecurityOptions) {
  const authority = await Authority.create('temporal', 'ecdsa');
  const [serving, client] = [await authority.issue({ name: 'front', hosts }), await authority.issue({ name: 'belay' })];
  const apiKey = randomBytes(24).toString('hex');
  const directory = await mkdtemp(join(tmpdir(), 'belay-front-'));
  const pem = { ca: authority.pair.crt, ...client };
  const files = { ca: join(directory, 'ca.crt'), crt: join(directory, 'tls.crt'), key: join(directory, 'tls.key') };
  for (const name of ['ca', 'crt', 'key'] as const) await writeFile(files[name], pem[name]);

  const sessions = new Set<Http2Session>();
  const requestCert = login === 'client-certificate';
  const server = createSecureServer({ cert: serving.crt, key: serving.key, ca: pem.ca, requestCert });
  server.on('session', (session) => {
    const upstream: ClientHttp2Session = connect(`http://${temporal.address}`);
    sessions.add(session);
    upstream.on('error', () => {}).on('close', () => session.destroy());
    session.on('error', () => {}).on('close', () => upstream.destroy());
    session.on('stream', (call, headers) => {
      call.on('error', () => {});
      if (login === 'api-key' && headers.authorization !== `Bearer ${apiKey}`) {
        // As careless gateways do, it repeats what it was sent.
        const message = encodeURIComponent(`not accepted: ${headers.authorization ?? 'no key'}`);
        const refusal = { 'grpc-status': status.UNAUTHENTICATED, 'grpc-message': message };
        return call.respond({ 'content-type': 'application/grpc', ...refusal }, { endStream: true });
      }
      if (upstream.closed || upstream.destroyed) return session.destroy();
      const forwarded = upstream.request({ ...headers, ':scheme': 'http' });
      let trailers = {};
      forwarded.on('error', () => call.destroy());
      forwarded.on('trailers', (sent) => (trailers = sent));
      forwarded.on('response', (answer) => {
        if (call.destroyed || call.closed) return;
        if ('grpc-status' in answer) return call.respond(answer, { endStream: true });
        call.respond(answer, { waitForTrailers: true });
        forwarded.pipe(call);
      });
      call.on('wantTrailers', () => call.sendTrailers(trailers));
      call.on('close', () => forwarded.destroy());
      call.pipe(forwarded);
    });
  });
  await once(server.listen(0, LOOPBACK), 'listening');

  const port = portOf(server);
  const env: Record<string, string> = {
    TEMPORAL_ADDRESS: `localhost:${port}`,
    TEMPORAL_TLS_SERVER_CA_CERT_PATH: files.ca,
    ...(requestCert && { TEMPORAL_TLS_CLIENT_CERT_PATH: files.crt, TEMPORAL_TLS_CLIENT_KEY_PATH: files.key }),
    ...(login === 'api-key' && { TEMPORAL_API_KEY: apiKey }),
  };
  async function close() {
    server.close();
    for (const session of sessions) session.destroy();
    await rm(directory, { recursive: true, force: true });
  }
  return {
    /** The variables with which `belay` and `temporal` get in. */
    env,
    address: `localhost:${port}`,
    port,
    apiKey,
    /** The authority, and a client's certificate and key: as text, and as paths. */
    pem,
    files,
    close,
    [Symbol.asyncDispose]: close,
  };
}
