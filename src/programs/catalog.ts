/** A file that a program's maker publishes, and the file that lists its SHA-256. */
export interface Release {
  url: string;
  checksums: string;
  /** Set when the file is a .tar.gz: where the program lies inside it. */
  member?: string;
}

/** In Go's words, which every maker here uses: `linux` and `amd64`. */
export interface Platform {
  os: string;
  arch: string;
}

export interface DebianBuild {
  /** Debian's name for the program. */
  command: string;
  /** The package that holds it, and the one that did in older releases. */
  packages: [string, string?];
  /** A directory of the package whose path is compiled into the program. */
  data?: string;
}

export interface Program {
  command: string;
  /** The version that is installed when none is at hand. */
  version: string;
  /** How to ask a copy on PATH for its version, and the semver range that will do. */
  probe: { args: string[]; fits: string; after?: string };
  /** The package on conda-forge. */
  conda?: string;
  /** For a program that conda-forge lacks. */
  debian?: DebianBuild;
  release(platform: Platform): Release;
}

function github(repository: string, version: string, file: string, checksums: string, member?: string): Release {
  const base = `https://github.com/${repository}/releases/download/v${version}`;
  return { url: `${base}/${file}`, checksums: `${base}/${checksums}`, member };
}

function kubernetes(command: string, version: string, fits: string): Program {
  const isClient = command === 'kubectl';
  return {
    command,
    version,
    probe: { args: isClient ? ['version', '--client'] : ['--version'], fits },
    conda: isClient ? 'kubernetes-client' : 'kubernetes-server',
    release({ os, arch }) {
      const url = `https://dl.k8s.io/release/v${version}/bin/${os}/${arch}/${command}`;
      return { url, checksums: `${url}.sha256` };
    },
  };
}

function etcd(command: string, args: string[]): Program {
  return {
    command,
    version: '3.4.16',
    probe: { args, fits: '~3.4.16' },
    conda: 'etcd',
    release({ os, arch }) {
      const name = `etcd-v${this.version}-${os}-${arch}`;
      return github('etcd-io/etcd', this.version, `${name}.tar.gz`, 'SHA256SUMS', `${name}/${command}`);
    },
  };
}

function prometheus(project: string, command: string, version: string, fits: string): Program {
  return {
    command,
    version,
    probe: { args: ['--version'], fits },
    release({ os, arch }) {
      const name = `${project}-${version}.${os}-${arch}`;
      return github(`prometheus/${project}`, version, `${name}.tar.gz`, 'sha256sums.txt', `${name}/${command}`);
    },
  };
}

export const CATALOG = {
  temporal: {
    command: 'temporal',
    version: '1.7.0',
    // conda-forge's build calls itself 0.0.0-DEV, so the server inside is what counts.
    probe: { args: ['--version'], after: 'Server', fits: '>=1.28' },
    conda: 'temporalio-cli',
    release({ os, arch }) {
      const file = `temporal_cli_${this.version}_${os}_${arch}.tar.gz`;
      return github('temporalio/cli', this.version, file, 'checksums.txt', 'temporal');
    },
  },
  talosctl: {
    command: 'talosctl',
    version: '1.12.6',
    probe: { args: ['version', '--client'], fits: '~1.12.6' },
    conda: 'talosctl',
    release({ os, arch }) {
      return github('siderolabs/talos', this.version, `talosctl-${os}-${arch}`, 'sha256sum.txt');
    },
  },
  etcd: etcd('etcd', ['--version']),
  etcdctl: etcd('etcdctl', ['version']),
  kubectl: kubernetes('kubectl', '1.34.3', '1.33 - 1.34'),
  'kube-apiserver-1.33': kubernetes('kube-apiserver', '1.33.4', '1.33'),
  'kube-apiserver-1.34': kubernetes('kube-apiserver', '1.34.3', '1.34'),
  'kube-controller-manager': kubernetes('kube-controller-manager', '1.33.4', '1.33'),
  'kube-scheduler': kubernetes('kube-scheduler', '1.33.4', '1.33'),
  promtool: {
    ...prometheus('prometheus', 'promtool', '2.42.0', '>=2.42'),
    debian: { command: 'promtool', packages: ['promtool', 'prometheus'] },
  },
  alertmanager: {
    ...prometheus('alertmanager', 'alertmanager', '0.25.0', '>=0.25'),
    debian: {
      command: 'prometheus-alertmanager',
      packages: ['prometheus-alertmanager'],
      data: '/usr/share/prometheus/alertmanager',
    },
  },
  helm: {
    command: 'helm',
    version: '4.2.0',
    probe: { args: ['version', '--short'], fits: '>=3.14' },
    conda: 'kubernetes-helm',
    release({ os, arch }) {
      const url = `https://get.helm.sh/helm-v${this.version}-${os}-${arch}.tar.gz`;
      return { url, checksums: `${url}.sha256sum`, member: `${os}-${arch}/helm` };
    },
  },
  actionlint: {
    command: 'actionlint',
    version: '1.7.12',
    probe: { args: ['-version'], fits: '>=1.7' },
    conda: 'actionlint',
    release({ os, arch }) {
      const name = `actionlint_${this.version}`;
      const file = `${name}_${os}_${arch}.tar.gz`;
      return github('rhysd/actionlint', this.version, file, `${name}_checksums.txt`, 'actionlint');
    },
  },
  'docker-compose': {
    command: 'docker-compose',
    version: '5.5.1',
    probe: { args: ['version', '--short'], fits: '>=2.24' },
    conda: 'docker-compose',
    release({ os, arch }) {
      const file = `docker-compose-${os}-${arch === 'arm64' ? 'aarch64' : 'x86_64'}`;
      return github('docker/compose', this.version, file, `${file}.sha256`);
    },
  },
} satisfies Record<string, Program>;

export type ProgramName = keyof typeof CATALOG;
