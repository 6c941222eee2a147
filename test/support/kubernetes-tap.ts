import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { Agent, createServer, request } from 'node:https';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { parse } from 'yaml';
import type { Lab } from '../../src/lab/index.js';

export interface KubernetesCall {
  method: string;
  /** With its query. */
  path: string;
  body: string;
  /** The API server's answer, once there is one. */
  status?: number;
}

/** Nothing lets the call go on; `drop` resets its connection; a status answers in the API server's place. */
export type KubernetesVerdict = undefined | 'drop' | { status: number; message?: string; json?: string };
type Hook = (call: KubernetesCall) => KubernetesVerdict | Promise<KubernetesVerdict> | void | Promise<void>;

export interface KubernetesInterceptor {
  method?: string;
  path?: RegExp;
  body?: RegExp;
  /** Only calls that the API server has answered so, and therefore only `after`. A write may meet a conflict first. */
  status?: number;
  /** How many calls to intercept. Default: all. */
  times?: number;
  /** Runs before the API server sees the call. */
  before?: Hook;
  /** Runs once the API server has answered, and before the caller hears anything. */
  after?: Hook;
}

export type KubernetesTap = Awaited<ReturnType<typeof startKubernetesTap>>;

async function adminAgent(kubeconfig: string): Promise<Agent> {
  const { clusters, users } = parse(await readFile(kubeconfig, 'utf8'));
  const pem = (encoded: string) => Buffer.from(encoded, 'base64');
  return new Agent({
    keepAlive: true,
    ca: pem(clusters[0].cluster['certificate-authority-data']),
    cert: pem(users[0].user['client-certificate-data']),
    key: pem(users[0].user['client-key-data']),
  });
}

/** True if a hook dealt with the call. */
async function isSettledBy(hooks: (Hook | undefined)[], call: KubernetesCall, response: ServerResponse) {
  for (const hook of hooks) {
    const verdict = await hook?.(call);
    if (!verdict) continue;
    if (verdict === 'drop') response.destroy();
    else {
      const { status: code, message = 'the tap refused this call', json } = verdict;
      response.writeHead(code, { 'content-type': 'application/json' });
      response.end(json ?? JSON.stringify({ apiVersion: 'v1', kind: 'Status', status: 'Failure', code, message }));
    }
    return true;
  }
  return false;
}

/**
 * A proxy in front of the lab's balancer, with a certificate from the cluster's CA. Give `server` to a worker as its
 * Kubernetes server to see and disturb its requests. They go on as the lab's admin.
 */
export async function startKubernetesTap(lab: Pick<Lab, 'server' | 'kubeconfig' | 'issueServerCertificate'>) {
  const host = new URL(lab.server).hostname;
  const agent = await adminAgent(lab.kubeconfig);
  const remaining = new Map<KubernetesInterceptor, number>();
  const calls: KubernetesCall[] = [];

  function take(call: KubernetesCall): KubernetesInterceptor[] {
    const taking = [...remaining].filter(
      ([{ method = call.method, path = /^/, body = /^/, status }, left]) =>
        left > 0 && status === call.status && method === call.method && path.test(call.path) && body.test(call.body),
    );
    for (const [interceptor, left] of taking) remaining.set(interceptor, left - 1);
    return taking.map(([interceptor]) => interceptor);
  }

  async function forward(incoming: IncomingMessage, response: ServerResponse) {
    const { method = 'GET', url: path = '/', headers } = incoming;
    const payload = await buffer(incoming);
    const call: KubernetesCall = { method, path, body: payload.toString() };
    calls.push(call);
    const interceptors = take(call);
    const before = interceptors.map((interceptor) => interceptor.before);
    if (await isSettledBy(before, call, response)) return;

    const answer = await new Promise<IncomingMessage>((resolve, reject) => {
      request(lab.server, { agent, method, path, headers }, resolve).on('error', reject).end(payload);
    });
    answer.on('error', () => response.destroy());
    call.status = answer.statusCode ?? 502;
    const after = [...interceptors, ...take(call)].map((interceptor) => interceptor.after);
    if ((await isSettledBy(after, call, response)) || response.destroyed) return void answer.destroy();
    response.writeHead(call.status, answer.headers).flushHeaders();
    await pipeline(answer, response);
  }

  const { crt, key } = await lab.issueServerCertificate([host, 'kubernetes']);
  const server = createServer({ cert: crt, key, keepAliveTimeout: 0 }, (incoming, response) => {
    forward(incoming, response).catch(() => response.destroy());
  });
  await once(server.listen(0, host), 'listening');

  function close() {
    server.close().closeAllConnections();
    agent.destroy();
  }

  return {
    server: `https://${host}:${(server.address() as AddressInfo).port}`,
    /** Every call so far, oldest first. */
    calls,
    /** Steps into calls until the returned function is called. */
    intercept(interceptor: KubernetesInterceptor): () => void {
      remaining.set(interceptor, interceptor.times ?? Number.POSITIVE_INFINITY);
      return () => void remaining.delete(interceptor);
    },
    close,
    [Symbol.dispose]: close,
  };
}
