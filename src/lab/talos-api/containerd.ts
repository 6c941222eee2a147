import { status } from '@grpc/grpc-js';
import { ContainerDriver, type ContainerdInstance, ContainerdNamespace } from '../../gen/common/common_pb.js';
import type { Store } from '../machine/image-store.js';
import { RpcError } from './method.js';

export function storeOf({ driver, namespace }: Partial<Pick<ContainerdInstance, 'driver' | 'namespace'>> = {}): Store {
  const instance = driver === ContainerDriver.CRI ? 'cri' : 'system';
  if (namespace === ContainerdNamespace.NS_SYSTEM) return `${instance}/system`;
  if (namespace !== ContainerdNamespace.NS_CRI) {
    throw new RpcError(status.INVALID_ARGUMENT, 'invalid containerd namespace NS_UNKNOWN');
  }
  if (instance === 'cri') return 'cri/k8s.io';
  throw new RpcError(status.INVALID_ARGUMENT, 'cannot use CRI namespace with containerd driver');
}
