import {
  AdmissionregistrationV1Api,
  AppsV1Api,
  BatchV1Api,
  type Configuration,
  CoordinationV1Api,
  CoreV1Api,
  createConfiguration,
  PolicyV1Api,
  ServerConfiguration,
  StorageV1Api,
} from '@kubernetes/client-node';
import { ResponseContext, SelfDecodingBody, wrapHttpLibrary } from '@kubernetes/client-node/dist/gen/http/http.js';
import { z } from 'zod';
import { unlessAbsent } from './errors.js';
import type { HttpRequest, Transport } from './transport.js';

export interface JsonRequest extends Pick<HttpRequest, 'at' | 'timeoutMs'> {
  query?: Record<string, string | undefined>;
  body?: unknown;
  /** JSON by default; for PATCH, a JSON merge patch. */
  contentType?: string;
}

const resourceList = z.object({
  resources: z.array(z.object({ name: z.string(), kind: z.string(), namespaced: z.boolean() })),
});

/** The Kubernetes API of one cluster. Every call fails with a `Trouble`, a refusal with a `KubernetesError`. */
export class Kubernetes {
  readonly core: CoreV1Api;
  readonly admission: AdmissionregistrationV1Api;
  readonly apps: AppsV1Api;
  readonly batch: BatchV1Api;
  readonly coordination: CoordinationV1Api;
  readonly policy: PolicyV1Api;
  readonly storage: StorageV1Api;
  readonly #served = new Map<string, z.infer<typeof resourceList>['resources']>();

  constructor(readonly transport: Transport) {
    const configuration = over(transport);
    this.core = new CoreV1Api(configuration);
    this.admission = new AdmissionregistrationV1Api(configuration);
    this.apps = new AppsV1Api(configuration);
    this.batch = new BatchV1Api(configuration);
    this.coordination = new CoordinationV1Api(configuration);
    this.policy = new PolicyV1Api(configuration);
    this.storage = new StorageV1Api(configuration);
  }

  /** A call with plain JSON both ways. The typed clients above rename some fields, and drop those they do not know. */
  async json(
    method: string,
    path: string,
    { query, body, contentType, ...options }: JsonRequest = {},
  ): Promise<unknown> {
    const type = contentType ?? (method === 'PATCH' ? 'application/merge-patch+json' : 'application/json');
    const response = await this.transport.fetch({
      ...options,
      method,
      path: withQuery(path, query),
      headers: { accept: 'application/json', 'content-type': type },
      body: body === undefined ? undefined : JSON.stringify(body),
    });
    return JSON.parse(response.body);
  }

  /** Where objects of a kind live, or undefined when the cluster does not serve that kind. */
  async locate(apiVersion: string, kind: string): Promise<ApiResource | undefined> {
    const base = `${apiVersion.includes('/') ? '/apis' : '/api'}/${apiVersion.split('/').map(encodeURIComponent).join('/')}`;
    const find = () => this.#served.get(base)?.find((served) => served.kind === kind && !served.name.includes('/'));
    if (!find()) {
      const list = await unlessAbsent(this.json('GET', base));
      this.#served.set(base, list ? resourceList.parse(list).resources : []);
    }
    const resource = find();
    return (
      resource && {
        namespaced: resource.namespaced,
        path: (namespace, name) => {
          const scope = resource.namespaced && namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
          return `${base}${scope}/${resource.name}${name ? `/${encodeURIComponent(name)}` : ''}`;
        },
      }
    );
  }
}

export interface ApiResource {
  namespaced: boolean;
  /** Without a name, the collection; without a namespace, across all of them. */
  path(namespace?: string, name?: string): string;
}

export function withQuery(path: string, query: JsonRequest['query'] = {}): string {
  const given = Object.entries(query).flatMap(([key, value]) => (value ? [[key, value] as [string, string]] : []));
  return given.length > 0 ? `${path}?${new URLSearchParams(given).toString()}` : path;
}

/** Sends the library's typed calls through our transport, which picks the server. */
function over(transport: Transport): Configuration {
  const placeholder = 'https://kubernetes';
  return createConfiguration({
    baseServer: new ServerConfiguration(placeholder, {}),
    httpApi: wrapHttpLibrary({
      async send(request) {
        const sent = request.getBody();
        const { code, contentType, body } = await transport.fetch({
          method: request.getHttpMethod(),
          path: request.getUrl().slice(placeholder.length),
          headers: request.getHeaders(),
          body: typeof sent === 'string' ? sent : undefined,
        });
        const content = new SelfDecodingBody(Promise.resolve(Buffer.from(body)));
        return new ResponseContext(code, { 'content-type': contentType }, content);
      },
    }),
  });
}
