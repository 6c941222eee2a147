import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { createSecureContext } from 'node:tls';
import { scope } from '../changes.js';
import type { KeyPair } from '../pki.js';
import { API_PORT, type Balancer } from './balancer.js';

const SILENCE_LIMIT_MS = 30_000;

const VERBS = {
  get: { method: 'GET', type: 'application/json' },
  create: { method: 'POST', type: 'application/json' },
  delete: { method: 'DELETE', type: 'application/json' },
  patch: { method: 'PATCH', type: 'application/strategic-merge-patch+json' },
  apply: { method: 'PATCH', type: 'application/apply-patch+yaml' },
};
type Verb = keyof typeof VERBS;

interface Call {
  body?: unknown;
  /** Status codes that are answers rather than failures. */
  allow?: number[];
  signal: AbortSignal;
}

/**
 * The simulated machines' way to the Kubernetes API. It is the lab's own, so that a mistake in the product's client
 * cannot hide itself, and it keeps a few connections alive for all nodes.
 */
export class KubeClient {
  readonly #agent: Agent;

  constructor(
    private readonly balancer: Balancer,
    ca: string,
    { crt, key }: KeyPair,
  ) {
    const secureContext = createSecureContext({ ca, cert: crt, key });
    this.#agent = new Agent({ keepAlive: true, maxSockets: 24, secureContext });
  }

  /** Waits for an API server if none is ready. */
  async send(verb: Verb, path: string, { body, allow = [], signal }: Call): Promise<{ code: number; body: unknown }> {
    return this.#viaBackend(signal, async (host, attempt) => {
      const response = await this.#open(host, verb, path, body, attempt);
      const code = response.statusCode ?? 0;
      const answer = await text(response);
      if (code < 300) return { code, body: JSON.parse(answer) as unknown };
      if (allow.includes(code)) return { code, body: undefined };
      throw new Error(`${verb} ${path}: ${code} ${answer}`);
    });
  }

  async watch(path: string, onEvent: (event: unknown) => void, signal: AbortSignal): Promise<void> {
    await this.#viaBackend(signal, async (host, attempt) => {
      const input = await this.#open(host, 'get', path, undefined, attempt);
      input.setTimeout(0);
      for await (const line of createInterface({ input })) onEvent(JSON.parse(line));
    });
  }

  async isReady(host: string, signal: AbortSignal): Promise<boolean> {
    try {
      const response = await this.#open(host, 'get', '/readyz', undefined, signal);
      await text(response);
      return response.statusCode === 200;
    } catch {
      return false;
    }
  }

  close(): void {
    this.#agent.destroy();
  }

  async #viaBackend<T>(signal: AbortSignal, task: (host: string, attempt: AbortSignal) => Promise<T>): Promise<T> {
    const host = await this.balancer.backend(signal);
    const subscription = scope();
    const attempt = scope();
    const giveUp = () => attempt.abort();
    signal.throwIfAborted();
    signal.addEventListener('abort', giveUp);
    this.balancer.onEjected(host, giveUp, subscription.signal);
    try {
      return await task(host, attempt.signal);
    } catch (error) {
      signal.throwIfAborted();
      throw attempt.signal.aborted ? new Error(`the API server on ${host} went away`) : error;
    } finally {
      signal.removeEventListener('abort', giveUp);
      subscription.abort();
    }
  }

  #open(host: string, verb: Verb, path: string, body: unknown, signal: AbortSignal): Promise<IncomingMessage> {
    const { method, type } = VERBS[verb];
    const payload = body === undefined ? '' : JSON.stringify(body);
    const headers = { 'content-type': type, 'content-length': Buffer.byteLength(payload), 'user-agent': 'kubelet' };
    return new Promise((resolve, reject) => {
      const call = request({ agent: this.#agent, host, port: API_PORT, method, path, headers, signal }, resolve);
      call.setTimeout(SILENCE_LIMIT_MS, () => call.destroy(new Error(`${verb} ${path}: no answer`)));
      call.on('error', reject).end(payload);
    });
  }
}
