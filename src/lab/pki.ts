import 'reflect-metadata';
import { KeyObject, randomBytes, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';

const YEAR_MS = 365 * 24 * 3600 * 1000;

const ALGORITHMS = {
  ed25519: { name: 'Ed25519' },
  ecdsa: { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' },
};
type Algorithm = keyof typeof ALGORITHMS;

/** A certificate and its key, both PEM. */
export interface KeyPair {
  crt: string;
  key: string;
}

interface Subject {
  name: string;
  /** Roles for Talos, groups for Kubernetes. */
  organizations?: string[];
  /** With hosts it is a server certificate, without them a client's. */
  hosts?: string[];
  expires?: Date | undefined;
}

async function generateKeys(algorithm: Algorithm): Promise<webcrypto.CryptoKeyPair> {
  const keys = await webcrypto.subtle.generateKey(ALGORITHMS[algorithm], true, ['sign', 'verify']);
  if (!('privateKey' in keys)) throw new Error(`${algorithm} gave no key pair`);
  return keys;
}

function toPem(certificate: x509.X509Certificate, keys: webcrypto.CryptoKeyPair, algorithm: Algorithm): KeyPair {
  const key = KeyObject.from(keys.privateKey).export({ format: 'pem', type: algorithm === 'ecdsa' ? 'sec1' : 'pkcs8' });
  return { crt: `${certificate.toString('pem')}\n`, key: key.toString() };
}

function validity(expires = new Date(Date.now() + YEAR_MS)) {
  return {
    serialNumber: `01${randomBytes(15).toString('hex')}`,
    notBefore: new Date(Math.min(Date.now(), expires.getTime()) - 3600_000),
    notAfter: expires,
  };
}

export class Authority {
  private constructor(
    readonly pair: KeyPair,
    private readonly subject: string,
    private readonly signingKey: webcrypto.CryptoKey,
    private readonly algorithm: Algorithm,
  ) {}

  static async create(organization: string, algorithm: Algorithm): Promise<Authority> {
    const keys = await generateKeys(algorithm);
    const certificate = await x509.X509CertificateGenerator.createSelfSigned({
      ...validity(new Date(Date.now() + 10 * YEAR_MS)),
      name: `O=${organization}`,
      keys,
      signingAlgorithm: ALGORITHMS[algorithm],
      extensions: [
        new x509.BasicConstraintsExtension(true, undefined, true),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.digitalSignature, true),
      ],
    });
    return new Authority(toPem(certificate, keys, algorithm), certificate.subject, keys.privateKey, algorithm);
  }

  async issue({ name, organizations = [], hosts, expires }: Subject): Promise<KeyPair> {
    const keys = await generateKeys(this.algorithm);
    const names = hosts?.map((value) => ({ type: isIP(value) ? ('ip' as const) : ('dns' as const), value }));
    const certificate = await x509.X509CertificateGenerator.create({
      ...validity(expires),
      subject: [...organizations.map((organization) => ({ O: [organization] })), { CN: [name] }],
      issuer: this.subject,
      publicKey: keys.publicKey,
      signingKey: this.signingKey,
      signingAlgorithm: ALGORITHMS[this.algorithm],
      extensions: [
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
        new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage[names ? 'serverAuth' : 'clientAuth']]),
        ...(names ? [new x509.SubjectAlternativeNameExtension(names)] : []),
      ],
    });
    return toPem(certificate, keys, this.algorithm);
  }
}

export function base64(text: string): string {
  return Buffer.from(text).toString('base64');
}

/** A pair as Talos files hold it: base64, with Ed25519 keys under a label that OpenSSL does not know. */
export function inTalosForm({ crt, key }: KeyPair): KeyPair {
  return { crt: base64(crt), key: base64(key.replace(/(BEGIN|END) PRIVATE KEY/g, '$1 ED25519 PRIVATE KEY')) };
}
