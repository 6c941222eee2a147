import { type Document, isAlias, isMap, isNode, isPair, isScalar, isSeq, type Pair, Scalar, type YAMLMap } from 'yaml';

export type Path = readonly [string, ...string[]];

/**
 * Sets the string at `path` by editing the text that `document` was parsed from, since printing a parsed document
 * again would lose its author's layout. Gives undefined where the path leads through something that is not a mapping.
 * It looks no further than the path, so the caller must check what the new text means.
 */
export function spliceScalar(
  text: string,
  document: Document,
  path: Path,
  value: string,
  map: unknown = document.contents,
): string | undefined {
  if (!isMap(map)) return undefined;
  const [key, next, ...rest] = path;
  const pair = map.items.find((item) => hasKey(item, key));
  if (!pair) return map.flow ? addToFlow(text, map, path, value) : addToBlock(text, map, path, value);
  if (next === undefined) return replaceValue(text, pair, restyle(text, pair.value, value, map.flow));

  const below: Path = [next, ...rest];
  const section = isAlias(pair.value) ? pair.value.resolve(document) : pair.value;
  if (isAlias(pair.value) && isMap(section)) {
    // Other keys share what an alias names, and Talos rejects merge keys, so the alias is spelled out.
    const kept = section.items.filter((item) => !hasKey(item, next)).map(flowOf);
    return replaceValue(text, pair, `{${[flowEntry(below, value), ...kept].join(', ')}}`);
  }
  if (isNode(section) && !(isScalar(section) && section.value === null)) {
    return spliceScalar(text, document, below, value, section);
  }
  if (!map.flow && isBlank(pair.value)) return addBelow(text, pair, below, value);
  return replaceValue(text, pair, `{${flowEntry(below, value)}}`);
}

function hasKey({ key }: Pair, name: string): boolean {
  return isScalar(key) && key.value === name;
}

/** A node on one line. A number keeps its spelling, since Talos may read it as a string. */
function flowOf(node: unknown): string {
  if (isPair(node)) return `${flowOf(node.key)}: ${flowOf(node.value)}`;
  if (isMap(node)) return `{${node.items.map(flowOf).join(', ')}}`;
  if (isSeq(node)) return `[${node.items.map(flowOf).join(', ')}]`;
  if (isAlias(node)) return `*${node.source} `;
  if (!isScalar(node)) return 'null';
  return typeof node.value === 'string' ? JSON.stringify(node.value) : node.source || 'null';
}

function replaceValue(text: string, pair: Pair, source: string): string {
  if (!isNode(pair.value)) {
    const [, keyEnd] = spanOf(pair.key);
    return splice(text, keyEnd, keyEnd, `: ${source}`);
  }
  const [start, end] = spanOf(pair.value);
  if (start < end) return splice(text, start, end, source);
  const before = text[start - 1] === ' ' ? '' : ' ';
  const after = text[start] === '#' ? ' ' : '';
  return splice(text, start, end, before + source + after);
}

function addToFlow(text: string, map: YAMLMap, path: Path, value: string): string {
  const inside = spanOf(map)[0] + 1;
  return splice(text, inside, inside, flowEntry(path, value) + (map.items.length > 0 ? ', ' : ''));
}

function addToBlock(text: string, map: YAMLMap, path: Path, value: string): string {
  let start = lineStart(text, spanOf(map.items[0]?.key)[0]);
  const indent = indentAt(text, start);
  // The comments above the first key are about that key, so they stay with it.
  while (/^[ \t]*#.*\r?\n$/.test(text.slice(lineStart(text, start - 1), start))) start = lineStart(text, start - 1);
  const newline = newlineOf(text);
  return splice(text, start, start, blockLines(path, value, indent).join(newline) + newline);
}

function addBelow(text: string, pair: Pair, path: Path, value: string): string {
  const [keyStart, keyEnd] = spanOf(pair.key);
  const lineEnd = keyEnd + text.slice(keyEnd).search(/\r?\n|$/);
  const lines = blockLines(path, value, `${indentAt(text, lineStart(text, keyStart))}  `);
  return splice(text, lineEnd, lineEnd, ['', ...lines].join(newlineOf(text)));
}

/** `value`, written the way its predecessor was. */
function restyle(text: string, old: unknown, value: string, inFlow = false): string {
  if (!isScalar(old) || typeof old.value !== 'string') return inFlow ? JSON.stringify(value) : plainOrQuoted(value);
  switch (old.type) {
    case Scalar.QUOTE_SINGLE:
      return `'${value.replaceAll("'", "''")}'`;
    case Scalar.PLAIN:
      return plainOrQuoted(value);
    case Scalar.BLOCK_FOLDED:
    case Scalar.BLOCK_LITERAL:
      return text.slice(...spanOf(old)).replace(/(\n\s*)\S+/, (_, indent: string) => indent + value);
    default:
      return JSON.stringify(value);
  }
}

function plainOrQuoted(value: string): string {
  return /^\w[\w.:-]*\/[\w./:@+-]*\w$/.test(value) ? value : JSON.stringify(value);
}

/** In JSON's notation, so that a config written as JSON stays JSON. */
function flowEntry([key, next, ...rest]: Path, value: string): string {
  return `"${key}": ${next === undefined ? JSON.stringify(value) : `{${flowEntry([next, ...rest], value)}}`}`;
}

function blockLines(path: Path, value: string, indent: string): string[] {
  return path.map((key, depth) => {
    const line = `${indent}${'  '.repeat(depth)}${key}:`;
    return depth === path.length - 1 ? `${line} ${plainOrQuoted(value)}` : line;
  });
}

function isBlank(node: unknown): boolean {
  return isScalar(node) && node.source === '' && node.tag === undefined;
}

function spanOf(node: unknown): [start: number, end: number] {
  const [start = 0, end = 0] = (isNode(node) && node.range) || [];
  return [start, end];
}

function lineStart(text: string, offset: number): number {
  const start = text.slice(0, Math.max(offset, 0)).lastIndexOf('\n') + 1;
  return start === 0 && text.startsWith('\uFEFF') ? 1 : start;
}

function indentAt(text: string, start: number): string {
  return ' '.repeat(text.slice(start).search(/[^ ]|$/));
}

function newlineOf(text: string): string {
  return text.includes('\r\n') ? '\r\n' : '\n';
}

function splice(text: string, start: number, end: number, insert: string): string {
  return text.slice(0, start) + insert + text.slice(end);
}
