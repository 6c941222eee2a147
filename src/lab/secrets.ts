import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { stringify } from 'yaml';
import { Authority, base64, inTalosForm, type KeyPair } from './pki.js';

export const CLUSTER_NAME = 'lab';

export type TalosRole = 'os:admin' | 'os:operator' | 'os:reader' | 'os:etcd:backup';

export interface TalosconfigOptions {
  /** Default: `os:admin`. */
  role?: TalosRole;
  /** Default: in a year. It may lie in the past. */
  expires?: Date;
  /** Default: the control planes. */
  endpoints?: string[];
  /** Default: `lab`. */
  context?: string;
}

function bootstrapToken(): string {
  return `${randomBytes(3).toString('hex')}.${randomBytes(8).toString('hex')}`;
}

/** The cluster's authorities and tokens, and the client files that are issued from them. */
export class Secrets {
  readonly clusterId = randomBytes(32).toString('base64');
  readonly clusterSecret = randomBytes(32).toString('base64');
  readonly encryptionSecret = randomBytes(32).toString('base64');
  readonly machineToken = bootstrapToken();
  readonly clusterToken = bootstrapToken();
  readonly serviceAccountKey = generateKeyPairSync('ec', { namedCurve: 'P-256' })
    .privateKey.export({ format: 'pem', type: 'sec1' })
    .toString();
  readonly #issued: KeyPair[] = [];

  private constructor(
    readonly talos: Authority,
    readonly kubernetes: Authority,
    readonly aggregator: Authority,
    readonly etcd: Authority,
  ) {}

  static async create(): Promise<Secrets> {
    return new Secrets(
      await Authority.create('talos', 'ed25519'),
      await Authority.create('kubernetes', 'ecdsa'),
      await Authority.create('front-proxy', 'ecdsa'),
      await Authority.create('etcd', 'ecdsa'),
    );
  }

  async talosconfig(options: TalosconfigOptions & { endpoints: string[] }): Promise<string> {
    const { role = 'os:admin', context = CLUSTER_NAME, expires, endpoints } = options;
    const pair = await this.talos.issue({ name: 'talosctl', organizations: [role], expires });
    this.#issued.push(pair);
    const ca = base64(this.talos.pair.crt);
    return stringify({ context, contexts: { [context]: { endpoints, ca, ...inTalosForm(pair) } } }, { lineWidth: 0 });
  }

  async kubernetesAdmin(name: string): Promise<KeyPair> {
    const pair = await this.kubernetes.issue({ name, organizations: ['system:masters'] });
    this.#issued.push(pair);
    return pair;
  }

  async kubeconfig(server: string, userName = 'admin'): Promise<string> {
    const { crt, key } = await this.kubernetesAdmin(userName);
    const name = `${userName}@${CLUSTER_NAME}`;
    const cluster = { server, 'certificate-authority-data': base64(this.kubernetes.pair.crt) };
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: CLUSTER_NAME, cluster }],
      users: [{ name, user: { 'client-certificate-data': base64(crt), 'client-key-data': base64(key) } }],
      contexts: [{ name, context: { cluster: CLUSTER_NAME, namespace: 'default', user: name } }],
      'current-context': name,
    };
    return stringify(config, { lineWidth: 0 });
  }

  /** Every secret so far, in each form in which it could leak. */
  list(): string[] {
    const authorities = [this.talos, this.kubernetes, this.aggregator, this.etcd].map(({ pair }) => pair);
    const keys = [...authorities, ...this.#issued, { crt: '', key: this.serviceAccountKey }].flatMap((pair) => [
      inTalosForm(pair).key,
      // One line of the PEM body, which escaping in JSON or YAML leaves intact.
      ...pair.key.split('\n').slice(1, 2),
    ]);
    const tokens = [this.machineToken, this.clusterToken].flatMap((token) => token.split('.').slice(1));
    return [...keys, ...tokens, ...tokens.map(base64), this.clusterSecret, this.encryptionSecret];
  }
}
