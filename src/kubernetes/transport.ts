import type { IncomingMessage } from 'node:http';
import { Agent, type RequestOptions, request as send } from 'node:https';
import { isIPv6 } from 'node:net';
import { text } from 'node:stream/consumers';
import type { KubeConfig } from '@kubernetes/client-node';
import { Trouble } from '../api/finding.js';
import { kubectl } from '../domain/commands.js';
import { KubernetesError } from './errors.js';

export interface HttpRequest {
  method: string;
  /** With its query. */
  path: string;
  headers?: Record<string, string>;
  body?: string;
  /** Ask the API server on this control plane, and no other. */
  at?: string;
  /** How long the server may be silent. 10 s by default. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

export interface TransportOptions {
  /** Called when credentials are first needed, and again after the server has rejected them. */
  loadConfig(): Promise<KubeConfig>;
  /** Replaces the kubeconfig's server. */
  server?: string;
}

/** The API server also names our writes after it. */
export const USER_AGENT = 'belay';

const TIMEOUT_MS = 10_000;
const API_SERVER_PORT = 6443;
/** Failures that prove that nothing was sent, so that even a write can go to the next server. */
const NOT_SENT = new Set(['ENOTFOUND', 'EAI_AGAIN', 'ECONNREFUSED', 'EHOSTUNREACH', 'ENETUNREACH']);

/** HTTPS to the Kubernetes API: kept-alive connections, a deadline on every call, and the control planes as fallback. */
export class Transport {
  readonly #agent = new Agent({ keepAlive: true, maxFreeSockets: 32, timeout: 60_000 });
  readonly #fallbacks = new Set<string>();
  readonly #avoidUntil = new Map<string, number>();
  #config: Promise<KubeConfig> | undefined;
  #serverTime = Date.now();

  constructor(private readonly options: TransportOptions) {}

  /** The date of the API server's latest answer. Times in the cluster are compared with this, never with our clock. */
  get serverTime(): number {
    return this.#serverTime;
  }

  /** Control planes to turn to when the kubeconfig's server cannot be reached. TLS is verified all the same. */
  addFallbacks(addresses: string[]): void {
    for (const address of addresses) this.#fallbacks.add(serverAt(address));
  }

  /** The body of a successful response. */
  async fetch(request: HttpRequest): Promise<{ code: number; contentType: string; body: string }> {
    return this.#withFailover(request, async (response) => ({
      code: response.statusCode ?? 0,
      contentType: response.headers['content-type'] ?? '',
      body: await text(response),
    }));
  }

  /** A successful response whose body is still to come. */
  async stream(request: HttpRequest): Promise<IncomingMessage> {
    return this.#withFailover(request, async (response) => response);
  }

  close(): void {
    this.#agent.destroy();
  }

  async #withFailover<T>(request: HttpRequest, read: (response: IncomingMessage) => Promise<T>): Promise<T> {
    const config = await this.#loadConfig();
    const primary = this.options.server ?? config.getCurrentCluster()?.server ?? '';
    let firstFailure: string | undefined;

    for (const server of request.at ? [serverAt(request.at)] : this.#inOrder(primary)) {
      try {
        const response = await this.#open(config, server, request);
        const code = response.statusCode ?? 0;
        this.#serverTime = Date.parse(response.headers.date ?? '') || this.#serverTime;
        if (code < 300) return await read(response);
        if (code === 401) this.#config = undefined;
        throw new KubernetesError(code, await text(response), request.method, request.path);
      } catch (error) {
        if (error instanceof Trouble || request.signal?.aborted) throw error;
        const cause = codeOf(error);
        firstFailure ??= `${server} (${cause})`;
        this.#noteFailure(server, cause);
        if (request.method !== 'GET' && !NOT_SENT.has(cause)) break;
      }
    }
    throw new Trouble('transient', {
      reason: 'Unreachable',
      message: `Cannot reach the Kubernetes API at ${firstFailure}.`,
      commands: [kubectl('Check the API server', 'get', '--raw', '/readyz')],
    });
  }

  #loadConfig(): Promise<KubeConfig> {
    this.#config ??= this.options.loadConfig().catch((error: unknown) => {
      this.#config = undefined;
      throw error;
    });
    return this.#config;
  }

  #inOrder(primary: string): string[] {
    const avoided = (server: string) => Number((this.#avoidUntil.get(server) ?? 0) > Date.now());
    return [...new Set([primary, ...this.#fallbacks])].sort((a, b) => avoided(a) - avoided(b));
  }

  #noteFailure(server: string, cause: string): void {
    if (NOT_SENT.has(cause)) this.#avoidUntil.set(server, Date.now() + 2_000);
    if (cause !== 'ETIMEDOUT') return;
    this.#avoidUntil.set(server, Date.now() + 60_000);
    // The other idle connections went silent for the same reason, and each would cost a timeout of its own.
    for (const sockets of Object.values(this.#agent.freeSockets)) for (const idle of sockets ?? []) idle.destroy();
  }

  async #open(config: KubeConfig, server: string, request: HttpRequest): Promise<IncomingMessage> {
    const { method, signal, timeoutMs = TIMEOUT_MS } = request;
    // Node sends the body of a DELETE unframed unless it is given the length.
    const length = request.body === undefined ? {} : { 'content-length': Buffer.byteLength(request.body) };
    const options: RequestOptions = {
      method,
      signal,
      headers: { 'user-agent': USER_AGENT, ...length, ...request.headers },
    };
    await config.applyToHTTPSOptions(options);
    // The library's agent makes a new TLS connection for every call. It is kept only where it speaks to a proxy.
    if (!config.getCurrentCluster()?.proxyUrl) options.agent = this.#agent;

    return new Promise((resolve, reject) => {
      const outgoing = send(server.replace(/\/$/, '') + request.path, { ...options, timeout: timeoutMs }, resolve);
      outgoing.on('timeout', () => outgoing.destroy(Object.assign(new Error('timed out'), { code: 'ETIMEDOUT' })));
      outgoing.on('error', reject);
      outgoing.end(request.body);
    });
  }
}

function serverAt(address: string): string {
  return `https://${isIPv6(address) ? `[${address}]` : address}:${API_SERVER_PORT}`;
}

function codeOf(error: unknown): string {
  return error instanceof Error && 'code' in error ? String(error.code) : 'the request failed';
}
