import { create, type DescMessage, type MessageInitShape, toBinary } from '@bufbuild/protobuf';
import { type Event, EventSchema } from '../../gen/machine/events_pb.js';
import { Changes } from '../changes.js';

const BACKLOG_SIZE = 10_000;
const COLOURED = { info: '\u001b[34mINFO\u001b[0m', warn: '\u001b[33mWARN\u001b[0m' };

/** The latest entries, kept in memory, which readers can follow. A reboot loses them. */
export class Backlog<T> {
  readonly entries: T[] = [];
  readonly #changes = new Changes();

  add(entry: T): void {
    if (this.entries.push(entry) > BACKLOG_SIZE) this.entries.shift();
    this.#changes.notify();
  }

  follow(listener: (entry: T) => void, signal: AbortSignal): void {
    this.#changes.subscribe(() => this.entries.slice(-1).forEach(listener), signal);
  }
}

/** What one boot says about itself: its events, machined's log and the kernel's. */
export class Journal {
  readonly events = new Backlog<{ at: number; event: Event }>();
  readonly machined = new Backlog<string>();
  readonly kernel = new Backlog<string>();

  publish<Desc extends DescMessage>(schema: Desc, payload: MessageInitShape<Desc>, actorId = ''): void {
    const data = { typeUrl: `talos/runtime/${schema.typeName}`, value: toBinary(schema, create(schema, payload)) };
    const id = (Date.now().toString(32) + this.events.entries.length.toString(32).padStart(11, '0')).slice(-20);
    this.events.add({ at: Date.now(), event: create(EventSchema, { data, id, actorId }) });
  }

  /** A line from Go's standard logger, which machined also sends to the kernel. */
  print(message: string): void {
    this.raw(`[talos] ${message}`);
    this.kernel.add(`user: warning: [${new Date().toISOString()}]: [talos] ${message}\n`);
  }

  /** A line from machined's structured logger. */
  structured(level: keyof typeof COLOURED, message: string, fields: Record<string, string | number>): void {
    const pairs = Object.entries(fields).map(([key, value]) => `"${key}": ${JSON.stringify(value)}`);
    this.raw(`${new Date().toISOString()} ${COLOURED[level]} ${message} {${pairs.join(', ')}}`);
  }

  raw(line: string): void {
    const stamp = new Date().toISOString().replaceAll('-', '/').replace('T', ' ').replace('Z', '000');
    this.machined.add(`${stamp} ${line}\n`);
  }
}
