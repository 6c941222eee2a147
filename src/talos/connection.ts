import type { DescMessage, MessageInitShape, MessageShape } from '@bufbuild/protobuf';
import { MachineService } from '../gen/machine/machine_pb.js';
import type { TalosContext } from '../input/talosconfig.js';
import { through } from '../network/proxy.js';
import { call, collect, type Method } from './call.js';
import { Endpoint } from './endpoint.js';
import { type Callee, TalosError } from './errors.js';

const READ_DEADLINE_MS = 5_000;
/** How long an endpoint may be silent before the next one is asked as well. */
const HEDGE_MS = 1_000;

/** The Talos API of one cluster, through whichever of its endpoints answers. */
export class TalosConnection {
  /** The one that answered last comes first. */
  #endpoints: readonly Endpoint[] = [];

  constructor(private readonly context: TalosContext) {
    this.addEndpoints(context.endpoints);
  }

  /** The endpoints as a message names them. */
  describe(): string {
    return this.#endpoints.map(({ target, proxy }) => target + through(proxy)).join(', ');
  }

  /** More ways in, tried after those that are known. */
  addEndpoints(addresses: string[]): void {
    for (const endpoint of addresses.map((address) => new Endpoint(address, this.context))) {
      if (!this.#endpoints.some(({ target }) => target === endpoint.target))
        this.#endpoints = [...this.#endpoints, endpoint];
    }
  }

  /** Makes a call that changes nothing, and so may go to several endpoints. */
  async read<I extends DescMessage, O extends DescMessage>(
    callee: Callee,
    method: Method<I, O>,
    request: MessageInitShape<I>,
  ): Promise<MessageShape<O>[]> {
    return (await this.#firstAnswer(callee, method, request)).replies;
  }

  /** An endpoint that has just reached the node. A call that changes something goes through it, once. */
  async route(callee: Callee): Promise<Endpoint> {
    return (await this.#firstAnswer(callee, MachineService.method.version, {})).endpoint;
  }

  close(): void {
    for (const endpoint of this.#endpoints) endpoint.disconnect();
  }

  async #firstAnswer<I extends DescMessage, O extends DescMessage>(
    callee: Callee,
    method: Method<I, O>,
    request: MessageInitShape<I>,
  ): Promise<{ endpoint: Endpoint; replies: MessageShape<O>[] }> {
    const deadline = Date.now() + READ_DEADLINE_MS;
    const answer = await hedge(this.#endpoints, async (endpoint) => ({
      endpoint,
      replies: await collect(call(endpoint, method, request, { callee, deadline })),
    }));
    this.#endpoints = [answer.endpoint, ...this.#endpoints.filter((other) => other !== answer.endpoint)];
    return answer;
  }
}

/** Asks the next endpoint whenever one fails or is slow, and takes the first answer, be it a reply or a refusal. */
function hedge<T>(endpoints: readonly Endpoint[], ask: (endpoint: Endpoint) => Promise<T>): Promise<T> {
  const untried = [...endpoints];
  const failures: TalosError[] = [];
  let timer: NodeJS.Timeout | undefined;

  return new Promise<T>((resolve, reject) => {
    const askNext = () => {
      clearTimeout(timer);
      const endpoint = untried.shift();
      if (!endpoint) return;
      timer = setTimeout(askNext, HEDGE_MS);
      ask(endpoint).then(resolve, (error: unknown) => {
        if (!(error instanceof TalosError && error.worthAnotherEndpoint)) reject(error);
        else if (failures.push(error) === endpoints.length) reject(failures[0]);
        else askNext();
      });
    };
    askNext();
  }).finally(() => {
    untried.length = 0;
    clearTimeout(timer);
  });
}
