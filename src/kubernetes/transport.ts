import type { IncomingMessage } from 'node:http';
import { Agent, type RequestOptions } from 'node:https';
import { text } from 'node:stream/consumers';
import { Trouble } from '../api/finding.js';
import { kubectl } from '../domain/commands.js';
import { hostPort, withoutLogin } from '../network/address.js';
import { causeOf } from '../network/failure.js';
import { proxyFor, through } from '../network/proxy.js';
import { hasStatus, KubernetesError } from './errors.js';
import { exchange, NotSent } from './exchange.js';

export interface HttpRequest {
  method: string;
  /** With its query. */
  path: string;
  headers?: Record<string, string>;
  body?: string;
  /** Ask the API server on this control plane, and no other. */
  at?: string;
  /** How long the server may be silent. By default, 10 s for a read and 65 s for a write. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** One context of a kubeconfig. */
export interface KubeContext {
  /** Absent for the one that Talos issues. */
  name?: string;
  server: string;
  proxyUrl?: string;
  /** Adds the authority, the credentials and, for a proxy, an agent. */
  authorize(options: RequestOptions, proxy: URL | undefined): Promise<void>;
}

export interface UnverifiedApi {
  description: string;
  get(path: string): Promise<string>;
}

export interface TransportOptions {
  /** Called when credentials are first needed, and again after they have failed. */
  loadContext(): Promise<KubeContext>;
  /** Replaces the kubeconfig's server. */
  server?: string;
  /** Throws if that server is another cluster's. It gets no other call until this has returned. */
  verify?(api: UnverifiedApi): Promise<void>;
}

/** The API server also names our writes after it. */
export const USER_AGENT = 'belay';

const READ_TIMEOUT_MS = 10_000;
/** Admission webhooks may hold a write for most of the API server's own limit of 60 s, and then let it through. */
const WRITE_TIMEOUT_MS = 65_000;
const API_SERVER_PORT = 6443;
const PROXY_SCHEMES = ['http', 'https', 'socks5', 'socks5h'];
const OTHER_AUTHORITY = /^UNABLE_TO_(VERIFY_LEAF|GET_ISSUER)|SELF_SIGNED|^CERT_SIGNATURE/;
const TLS_FAILURE = /CERT|SIGNATURE|SSL|TLS/;

/** HTTPS to the Kubernetes API: kept-alive connections, a deadline on every call, and the control planes as fallback. */
export class Transport {
  readonly #agent = new Agent({ keepAlive: true, maxFreeSockets: 32, timeout: 60_000 });
  readonly #fallbacks = new Set<string>();
  readonly #avoidUntil = new Map<string, number>();
  readonly #proofs = new WeakMap<KubeContext, Promise<void>>();
  #context: Promise<KubeContext> | undefined;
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
    const context = await this.#loadContext();
    const primary = (this.options.server ?? context.server).replace(/\/+$/, '');
    let firstFailure: string | undefined;

    for (const server of request.at ? [serverAt(request.at)] : this.#inOrder(primary)) {
      try {
        if (server === primary && !request.at) await this.#prove(context, server);
        return await read(await this.#call(context, server, request));
      } catch (error) {
        if (isOfCredentials(error)) this.#context = undefined;
        if (error instanceof Trouble || request.signal?.aborted) throw error;
        const cause = causeOf(error);
        if (this.options.server && server === primary && OTHER_AUTHORITY.test(cause)) throw foreignServer(server);
        firstFailure ??= `${describe(context, server)} (${cause})`;
        this.#noteFailure(server, error);
        if (request.method !== 'GET' && !(error instanceof NotSent)) break;
      }
    }
    throw new Trouble('transient', {
      reason: 'Unreachable',
      message: `Cannot reach the Kubernetes API at ${firstFailure}.`,
      commands: [kubectl('Check the API server', 'get', '--raw', '/readyz')],
    });
  }

  #loadContext(): Promise<KubeContext> {
    this.#context ??= this.options.loadContext().catch((error: unknown) => {
      this.#context = undefined;
      throw error;
    });
    return this.#context;
  }

  /** The control planes need no proof, since Talos has named them. */
  async #prove(context: KubeContext, server: string): Promise<void> {
    const get = (path: string) =>
      this.#call(context, server, { method: 'GET', path })
        .then(text)
        .catch((cause: unknown) => Promise.reject(cause instanceof Trouble ? cause : new NotSent(cause)));
    const description = describe(context, server) + (context.name ? ` (context ${context.name})` : '');
    const proof = this.#proofs.get(context) ?? this.options.verify?.({ description, get });
    if (!proof) return;
    this.#proofs.set(context, proof);
    await proof.catch((error: unknown) => {
      this.#proofs.delete(context);
      throw error;
    });
  }

  #inOrder(primary: string): string[] {
    const avoided = (server: string) => Number((this.#avoidUntil.get(server) ?? 0) > Date.now());
    return [...new Set([primary, ...this.#fallbacks])].sort((a, b) => avoided(a) - avoided(b));
  }

  #noteFailure(server: string, error: unknown): void {
    if (error instanceof NotSent) this.#avoidUntil.set(server, Date.now() + 2_000);
    if (causeOf(error) !== 'ETIMEDOUT') return;
    this.#avoidUntil.set(server, Date.now() + 60_000);
    // The other idle connections went silent for the same reason, and each would cost a timeout of its own.
    for (const sockets of Object.values(this.#agent.freeSockets)) for (const idle of sockets ?? []) idle.destroy();
  }

  /** A successful response from one server. */
  async #call(context: KubeContext, server: string, request: HttpRequest): Promise<IncomingMessage> {
    const { method, path, body, signal, timeoutMs = method === 'GET' ? READ_TIMEOUT_MS : WRITE_TIMEOUT_MS } = request;
    const url = new URL(server + path);
    const options: RequestOptions = { method, signal, headers: { 'user-agent': USER_AGENT, ...request.headers } };
    // As with kubectl, plain HTTP gets no credentials: it is for `kubectl proxy`, which has its own.
    if (url.protocol === 'https:') {
      const proxy = proxyTo(context, server);
      await context.authorize(options, proxy);
      // The library's agent makes a new TLS connection for every call. It is kept only where it speaks to a proxy.
      if (!proxy) options.agent = this.#agent;
    }

    const response = await exchange(url, options, body, timeoutMs);
    const code = response.statusCode ?? 0;
    this.#serverTime = Date.parse(response.headers.date ?? '') || this.#serverTime;
    if (code >= 300) throw new KubernetesError(code, await text(response), method, path);
    return response;
  }
}

function serverAt(address: string): string {
  return `https://${hostPort(address, API_SERVER_PORT)}`;
}

function proxyTo({ proxyUrl }: KubeContext, server: string): URL | undefined {
  const url = new URL(server);
  return url.protocol === 'https:' ? proxyFor(url, { speaks: PROXY_SCHEMES, configured: proxyUrl }) : undefined;
}

function describe(context: KubeContext, server: string): string {
  return withoutLogin(server) + through(proxyTo(context, server));
}

/** Whether a kubeconfig that has been replaced meanwhile might do better. */
function isOfCredentials(error: unknown): boolean {
  if (!(error instanceof Trouble)) return TLS_FAILURE.test(causeOf(error));
  return hasStatus(error, 401) || ['BadKubeconfig', 'BadProxy', 'WrongCluster'].includes(error.finding.reason);
}

/** To go on through the control planes would be to guess which of two clusters was meant. */
function foreignServer(server: string): Trouble {
  const message = `--kubernetes-server ${withoutLogin(server)} seems to be another cluster's: the kubeconfig's authority did not sign its certificate.`;
  return new Trouble('needs-person', { reason: 'WrongCluster', message });
}
