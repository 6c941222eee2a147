import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer, isIPv4, type Server } from 'node:net';
import { messageOf } from '../changes.js';
import { LabInputError, MAX_NODES, type Scenario } from '../scenario.js';

const CLAIM_PORT = 6442;
const NODES_PER_SUBNET = 250;
const SUBNETS = MAX_NODES / NODES_PER_SUBNET;

/** IPv6 has one loopback address, so this private range must be routed to the loopback interface first. */
const IPV6_RANGE = 'fd62:656c:6179';
const NO_IPV6 = `an IPv6 lab needs ${IPV6_RANGE}::/48 on the loopback interface of a network namespace: see docs/lab.md`;

type Network = Scenario['network'];

/** A lab's own range of loopback addresses. Holding a port on its first address keeps other labs out of it. */
export class AddressBlock {
  #assigned = 0;

  private constructor(
    private readonly network: Network,
    private readonly second: number,
    private readonly third: number,
    private readonly claim: Server,
  ) {}

  static async claim(network: Network): Promise<AddressBlock> {
    for (let attempt = 1; ; attempt++) {
      const server = createServer((socket) => socket.destroy());
      const block = new AddressBlock(network, randomInt(1, 255), randomInt(256 / SUBNETS) * SUBNETS, server);
      try {
        await once(server.listen(CLAIM_PORT, block.shared), 'listening');
        return block;
      } catch (error) {
        if (network === 'ipv6' && !messageOf(error).includes('EADDRINUSE')) throw new LabInputError(NO_IPV6);
        if (attempt === 20) throw new Error('found no free range of loopback addresses', { cause: error });
      }
    }
  }

  /** The address of the load balancer. */
  get shared(): string {
    return this.#address(this.third, 1);
  }

  next(): string {
    if (this.#assigned === MAX_NODES) throw new LabInputError(`a lab has addresses for ${MAX_NODES} nodes`);
    const index = this.#assigned++;
    const subnet = this.third + Math.floor(index / NODES_PER_SUBNET);
    return this.#address(subnet, 2 + (index % NODES_PER_SUBNET));
  }

  release(): void {
    this.claim.close();
  }

  #address(subnet: number, host: number): string {
    const { network, second } = this;
    return network === 'ipv6' ? `${IPV6_RANGE}:${second}:${subnet + 1}::${host}` : `127.${second}.${subnet}.${host}`;
  }
}

/** An address in the form that Talos puts on the wire. */
export function bytesOf(address: string): Uint8Array {
  if (isIPv4(address)) return Uint8Array.from(address.split('.'), Number);
  const [head = '', tail = ''] = address
    .split('::')
    .map((part) => part.replace(/:?(\w+)/g, (_, group: string) => group.padStart(4, '0')));
  return Buffer.from(head + tail.padStart(32 - head.length, '0'), 'hex');
}

export function hostPort(address: string, port: number): string {
  return `${isIPv4(address) ? address : `[${address}]`}:${port}`;
}
