import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Pair,
  parseAllDocuments,
  visit,
  type YAMLError,
  type YAMLMap,
} from 'yaml';
import type { KeyPath } from '../domain/request/problems.js';
import { quote } from '../domain/request/spelling.js';
import { FileFault } from './text-file.js';

const MAX_ALIASES = 100;
const MAX_DOCUMENTS = 100;

export interface SourceDocument {
  value: unknown;
  /** `file:line` of a key, or of the nearest key above it that was written. */
  locate(path: KeyPath): string;
}

/**
 * Parses YAML, and so JSON, leaving out empty documents. The parser's own messages can quote the source, so for a
 * `secret` file they are withheld.
 */
export function parseDocuments(name: string, text: string, { secret = false } = {}): SourceDocument[] {
  const lineCounter = new LineCounter();
  const place = (offset: number) => `${name}:${lineCounter.linePos(offset).line}`;
  const fault = (offset: number, message: string) => new FileFault(`${place(offset)}: ${message}`);
  const documents = parseAllDocuments(text, {
    lineCounter,
    merge: true,
    prettyErrors: false,
    resolveKnownTags: false,
    logLevel: 'error',
    // The parser compares every pair of keys, which takes minutes on a large mapping.
    uniqueKeys: false,
  });
  if (documents.length > MAX_DOCUMENTS) throw fault(0, `The file has more than ${MAX_DOCUMENTS} documents.`);

  return documents.flatMap((document) => {
    const [error] = [...document.errors, ...document.warnings.filter(({ code }) => code === 'TAG_RESOLVE_FAILED')];
    if (error) throw fault(error.pos[0], explain(error, text, secret));
    checkKeysAndAliases(document, fault, secret);
    const start = document.contents?.range[0] ?? 0;
    let value: unknown;
    try {
      value = document.toJS({ maxAliasCount: MAX_ALIASES });
    } catch (cause) {
      const expands = cause instanceof ReferenceError;
      throw fault(start, expands ? 'Aliases expand past the limit of 100 copies.' : '<< can only merge mappings.');
    }
    return value === null ? [] : [{ value, locate: (path) => place(offsetOf(document, path) ?? start) }];
  });
}

const UNQUOTED_STAR = 'Text that starts with * needs quotes, unless it is an alias of an earlier &anchor.';

function explain({ code, message, pos: [offset] }: YAMLError, text: string, secret: boolean): string {
  if (code === 'TAG_RESOLVE_FAILED') return 'Text that starts with ! needs quotes.';
  const [line = ''] = text.slice(text.lastIndexOf('\n', offset) + 1).split('\n', 1);
  if (/^[\s-]*\w+: \*/.test(line)) return UNQUOTED_STAR;
  if (line.startsWith('```')) return 'This is the fence of a Markdown code block. Remove it, and the closing one.';
  if (line.includes('\u00A0')) return 'This line has a no-break space, as text copied from a web page can. Retype it.';
  return `Not valid YAML or JSON: ${secret ? code.toLowerCase().replaceAll('_', ' ') : message.slice(0, 200)}.`;
}

function checkKeysAndAliases(
  document: Document,
  fault: (offset: number, message: string) => Error,
  secret: boolean,
): void {
  let aliases = 0;
  visit(document, {
    Alias(_, alias) {
      const offset = alias.range?.[0] ?? 0;
      if (++aliases > MAX_ALIASES) throw fault(offset, `A document may use up to ${MAX_ALIASES} aliases.`);
      if (!alias.resolve(document)) throw fault(offset, UNQUOTED_STAR);
    },
    Map(_, map) {
      const seen = new Set<string>();
      for (const { key } of map.items) {
        if (!isScalar(key) || key.source === '<<') continue;
        const word = String(key.value);
        if (seen.has(word))
          throw fault(key.range?.[0] ?? 0, `The key ${secret ? 'here' : quote(word)} is given twice.`);
        seen.add(word);
      }
    },
  });
}

function offsetOf(document: Document, path: KeyPath): number | undefined {
  let node: unknown = document.contents;
  let offset: number | undefined;
  for (const step of path) {
    if (isAlias(node)) node = node.resolve(document);
    const pair = isMap(node) ? pairsOf(node).get(step) : undefined;
    node = isSeq(node) && typeof step === 'number' ? node.items[step] : pair?.value;
    const written = pair?.key ?? node;
    if (!isNode(written)) break;
    offset = written.range?.[0];
  }
  return offset;
}

/** A search for each key would make a mapping of many unknown keys take minutes to refuse. */
const indexes = new WeakMap<YAMLMap, Map<PropertyKey, Pair>>();

function pairsOf(map: YAMLMap): Map<PropertyKey, Pair> {
  const index = indexes.get(map) ?? new Map(map.items.map((pair) => [String(pair.key), pair]));
  indexes.set(map, index);
  return index;
}
