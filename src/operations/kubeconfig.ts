import { readFile } from 'node:fs/promises';
import type { RequestOptions } from 'node:https';
import { KubeConfig } from '@kubernetes/client-node';
import { quote } from '../domain/request/spelling.js';
import { badKubeconfig, type Kubeconfig, readKubeconfig } from '../input/kubeconfig.js';
import type { KubeContext } from '../kubernetes/transport.js';
import { withoutLogin } from '../network/address.js';
import { causeOf } from '../network/failure.js';
import type { Machine } from '../talos/machine.js';

type Context = Kubeconfig['contexts'][number];
type Cluster = Kubeconfig['clusters'][number]['cluster'];
type User = Kubeconfig['users'][number]['user'];

/** The way into a cluster's Kubernetes API: from the kubeconfig at `path`, or else from the one that Talos issues. */
export async function chooseContext(cluster: string, talos: Machine, path: string | undefined): Promise<KubeContext> {
  const issue = async () => readKubeconfig('The one from Talos', await talos.kubeconfig());
  const config = path ? await readKubeconfig(path) : await issue();
  const chosen = config.contexts.find(({ name }) => name === cluster) ?? (await likeliest(cluster, config, issue));
  if (!chosen) throw badKubeconfig(`${path} has no context named ${quote(cluster)}, and no current one.`);

  const subject = `Context ${quote(chosen.name)}${path ? ` in ${path}` : ''}`;
  const server = clusterOf(config, chosen);
  const user = config.users.find(({ name }) => name === chosen.context.user)?.user;
  if (!server?.server) throw badKubeconfig(`${subject} has no server.`);
  if (!user && chosen.context.user) throw badKubeconfig(`${subject} names a user that is not in the file.`);
  const url = URL.parse(server.server.includes('://') ? server.server : `https://${server.server}`);
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw badKubeconfig(`${subject} has the server ${quote(withoutLogin(server.server))}, which is no URL of HTTPS.`);
  }
  return {
    name: path && chosen.name,
    server: url.href,
    proxyUrl: server['proxy-url'],
    authorize: authorizer(subject, server, user),
  };
}

function clusterOf({ clusters }: Kubeconfig, { context }: Context): Cluster | undefined {
  return clusters.find(({ name }) => name === context.cluster)?.cluster;
}

/** The current context is often another cluster's, so it counts for least. The choice is still to be proved. */
async function likeliest(cluster: string, config: Kubeconfig, issue: () => Promise<Kubeconfig>) {
  if (config.contexts.length < 2) return config.contexts[0];
  const ours = await authoritiesOf((await issue()).clusters[0]?.cluster);
  const score = async (each: Context) => {
    const hasOurAuthority = (await authoritiesOf(clusterOf(config, each))).some((found) => ours.includes(found));
    const hasOurName = each.name.endsWith(`@${cluster}`) || each.context.cluster === cluster;
    return 4 * Number(hasOurAuthority) + 2 * Number(hasOurName) + Number(each.name === config['current-context']);
  };
  const scores = await Promise.all(config.contexts.map(score));
  return config.contexts[scores.indexOf(Math.max(1, ...scores))];
}

async function authoritiesOf(cluster: Cluster | undefined): Promise<string[]> {
  const { 'certificate-authority': file, 'certificate-authority-data': data = '' } = cluster ?? {};
  const pem = file ? await readFile(file, 'utf8').catch(() => '') : Buffer.from(data, 'base64').toString();
  return pem.replace(/\s/g, '').match(/(?<=BEGINCERTIFICATE-+)[^-]+/g) ?? [];
}

/** The library does most of what kubectl does. It knows no `tokenFile`, and of impersonation only the user's name. */
function authorizer(subject: string, cluster: Cluster, user: User | undefined): KubeContext['authorize'] {
  // The library has one proxy for a config, and keeps what a plugin returns in that config.
  const configs = new Map<string | undefined, KubeConfig>();
  return async (options, proxy) => {
    const config = configs.get(proxy?.href) ?? libraryConfig(cluster, user, proxy);
    configs.set(proxy?.href, config);
    try {
      await config.applyToHTTPSOptions(options);
      if (user) options.headers = Object.assign({}, options.headers, await headersOf(user));
    } catch (error) {
      // The error has a plugin's output, or a path that may be a key in the wrong field.
      const what = user?.exec ? `its plugin ${user.exec.command}` : 'a file that it names';
      const isCoded = error instanceof Error && 'code' in error;
      throw badKubeconfig(`${subject} gets no credentials from ${what}${isCoded ? ` (${causeOf(error)})` : ''}.`);
    }
  };
}

function libraryConfig(cluster: Cluster, user: User | undefined, proxy: URL | undefined): KubeConfig {
  const info = { kind: 'ExecCredential', apiVersion: user?.exec?.apiVersion, spec: { interactive: false } };
  const execInfo = { name: 'KUBERNETES_EXEC_INFO', value: JSON.stringify(info) };
  const key = user?.['client-key-data'];
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    {
      name: 'cluster',
      // Only its scheme is read. The transport picks the server.
      server: 'https://kubernetes',
      caFile: cluster['certificate-authority'],
      caData: cluster['certificate-authority-data'],
      skipTLSVerify: cluster['insecure-skip-tls-verify'],
      tlsServerName: cluster['tls-server-name'],
      // Go leaves names to a SOCKS proxy, which may be alone in knowing them.
      proxyUrl: proxy?.href.replace(/^socks5:/, 'socks5h:'),
    },
    {
      name: 'user',
      certFile: user?.['client-certificate'],
      certData: user?.['client-certificate-data'],
      keyFile: user?.['client-key'],
      keyData: key && relabel(key),
      token: user?.token?.trim(),
      username: user?.username,
      password: user?.password,
      authProvider: user?.['auth-provider'],
      exec: user?.exec && { ...user.exec, env: [...user.exec.env, execInfo] },
    },
  );
  return config;
}

/** The token's file is read for every call, since whatever issues such tokens also replaces them. */
async function headersOf(user: User): Promise<RequestOptions['headers']> {
  const token = user.tokenFile && (await readFile(user.tokenFile, 'utf8')).trim();
  // With no token, the call would be an anonymous one, and be forbidden for good.
  if (user.tokenFile && !token) throw Object.assign(new Error('no token'), { code: 'tokenFile is empty' });
  const extras = Object.entries(user['as-user-extra']);
  const headers = {
    Authorization: token && `Bearer ${token}`,
    'Impersonate-User': user.as,
    'Impersonate-Uid': user['as-uid'],
    'Impersonate-Group': user['as-groups'],
    ...Object.fromEntries(extras.map(([key, values]) => [`Impersonate-Extra-${encodeURIComponent(key)}`, values])),
  };
  return Object.fromEntries(Object.entries(headers).filter(([, value]) => value));
}

/** Talos gives Ed25519 keys a PEM label that OpenSSL does not know. */
function relabel(base64: string): string {
  const pem = Buffer.from(base64, 'base64').toString();
  return Buffer.from(pem.replaceAll('ED25519 PRIVATE KEY', 'PRIVATE KEY')).toString('base64');
}
