import type { HookSpan, StateOf } from './carried.js';
import { pack } from './packed.js';
import type { Hook } from './request.js';

/** The hooks around the run, or around one node. Its after hooks are fixed when it opens, and shrink as they run. */
export type Span = HookSpan & { after: Hook[] };

/** A hook can be large, so each travels once, however many spans owe it. */
export function packSpans(spans: Span[]): StateOf<'hooks'> {
  const { shared: owed, rows } = pack(
    spans.flatMap((span) => span.after.map((hook) => ({ hook, key: span.key }))),
    ({ hook, key }) => [hook, key],
  );
  const placesFor = (key: string) => rows.filter(([, owner]) => owner === key).map(([place]) => place);
  return { owed, spans: spans.map((span) => ({ ...span, after: placesFor(span.key) })) };
}

export function unpackSpans({ owed, spans }: StateOf<'hooks'>): Span[] {
  return spans.map((span) => ({ ...span, after: span.after.flatMap((place) => owed[place] ?? []) }));
}
