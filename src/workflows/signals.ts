import { defineSignal, setDefaultSignalHandler, setHandler } from '@temporalio/workflow';

/** Each signal's description, for the Web UI, and its handler. Arguments are whatever the sender typed. */
export type SignalTable<Name extends string> = Record<Name, [string, (...args: unknown[]) => void]>;

const MOST_CHARACTERS = 500;

/** Serves a table of signals. The Temporal CLI reports success for a misspelt one, so those are reported here. */
export function listenTo(table: SignalTable<string>, onUnknown: (message: string) => void): void {
  const signals = new Map(Object.entries(table));
  // Signals that came before the first task are replayed to this handler in the order in which they were sent.
  // Named handlers alone would get them grouped by name, which could turn resume-then-pause around.
  setDefaultSignalHandler((name, ...args) => {
    const [, handle] = signals.get(name) ?? [];
    if (handle) handle(...args);
    else onUnknown(`There is no signal "${name.slice(0, MOST_CHARACTERS)}". Try ${[...signals.keys()].join(', ')}.`);
  });
  for (const [name, [description, handle]] of signals)
    setHandler(defineSignal<unknown[]>(name), handle, { description });
}

/**
 * The fields of a signal's argument, as text. A bare string counts as each of them, so that `skip --input '"w-1"'`
 * names a node and can never be taken for a skip of everything.
 */
export function fieldsOf(input: unknown): Partial<Record<string, string>> {
  if (input === undefined || input === null) return {};
  if (typeof input !== 'object' || Array.isArray(input)) {
    return { node: textOf(input), cluster: textOf(input), reason: textOf(input) };
  }
  return Object.fromEntries(
    Object.entries(input).flatMap(([key, value]) => (value === null ? [] : [[key, textOf(value)]])),
  );
}

function textOf(value: unknown): string {
  return (typeof value === 'string' ? value : JSON.stringify(value)).slice(0, MOST_CHARACTERS);
}
