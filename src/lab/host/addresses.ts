import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Server } from 'node:net';
import { LabInputError, MAX_NODES } from '../scenario.js';

const CLAIM_PORT = 6442;
const NODES_PER_SUBNET = 250;
const SUBNETS = MAX_NODES / NODES_PER_SUBNET;

/** A lab's own range of loopback addresses. Holding a port on its first address keeps other labs out of it. */
export class AddressBlock {
  #assigned = 0;

  private constructor(
    private readonly second: number,
    private readonly third: number,
    private readonly claim: Server,
  ) {}

  static async claim(): Promise<AddressBlock> {
    for (let attempt = 1; ; attempt++) {
      const server = createServer((socket) => socket.destroy());
      const block = new AddressBlock(randomInt(1, 255), randomInt(256 / SUBNETS) * SUBNETS, server);
      try {
        await once(server.listen(CLAIM_PORT, block.shared), 'listening');
        return block;
      } catch (error) {
        if (attempt === 20) throw new Error('found no free range of loopback addresses', { cause: error });
      }
    }
  }

  /** The address of the load balancer. */
  get shared(): string {
    return `127.${this.second}.${this.third}.1`;
  }

  next(): string {
    if (this.#assigned === MAX_NODES) throw new LabInputError(`a lab has addresses for ${MAX_NODES} nodes`);
    const index = this.#assigned++;
    const subnet = this.third + Math.floor(index / NODES_PER_SUBNET);
    return `127.${this.second}.${subnet}.${2 + (index % NODES_PER_SUBNET)}`;
  }

  release(): void {
    this.claim.close();
  }
}
