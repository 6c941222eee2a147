import { BY_ITSELF, ON_RETRY, ONCE_MENDED, subject } from './entry.js';

const access = subject('Reaching the cluster');

export const ACCESS = {
  Unreachable: access(
    'A node, the Kubernetes API or Temporal does not answer. A worker that is down is planned from its Node, and gets its installer once it answers. `skip` a dead node to go on without it',
    BY_ITSELF,
  ),
  TalosconfigUnreadable: access(
    'The talosconfig is missing, malformed or encrypted, or an endpoint in it is no address',
    ONCE_MENDED,
  ),
  UnknownCluster: access('The talosconfig has no context for the cluster', ONCE_MENDED),
  OmniContext: access('The context signs its requests for Omni, which does its own upgrades', ONCE_MENDED),
  NoEndpoints: access('The context has no endpoints', ONCE_MENDED),
  CredentialsExpired: access(
    "The context's certificate has expired. Replace the talosconfig: it is read again",
    BY_ITSELF,
  ),
  InsufficientRole: access("The context's certificate lacks the role `os:admin`", ONCE_MENDED),
  BadKubeconfig: access(
    'The kubeconfig, or a file that it names, cannot be read, or its credential plugin fails',
    ONCE_MENDED,
  ),
  BadProxy: access(
    'A [proxy](connecting.md#proxies) is no URL, or is of a kind that Belay cannot use there',
    ONCE_MENDED,
  ),
  Forbidden: access("Talos or Kubernetes does not allow a call with Belay's credentials", ON_RETRY),
  WrongCluster: access(
    "The worker's context leads to another cluster than [the request means](security.md#which-cluster-a-command-means), than the run began on, or than its kubeconfig does",
    ONCE_MENDED,
  ),
  TalosRefused: access('Talos will not take a call', ON_RETRY),
  TalosError: access('A call to Talos failed in a way that may pass', BY_ITSELF),
  UnexpectedResource: access('Talos returned a resource in a form that Belay does not know', ON_RETRY),
  KubernetesError: access(
    'The API server answered with an error',
    'By itself if the error may pass, as a timeout or a 503 may. Otherwise on `retry`',
  ),
  Conflict: access('Something else keeps changing an object while Belay writes it', BY_ITSELF),
  FactUnreadable: access(
    "A node answers, but a fact that the upgrade depends on, such as etcd's version, cannot be read",
    BY_ITSELF,
  ),
};
