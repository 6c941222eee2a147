import type { Finding } from '../api/finding.js';
import type { Reason } from '../api/reasons.js';
import { describeProblem, type KeyPath, type KeyProblem } from '../domain/request/problems.js';
import { expandShorthands, isMapping, type Mapping, overlay, patchProblems } from '../domain/request/request.js';
import type { SourceDocument } from './yaml-documents.js';

/** A request built from a document. It remembers where each key came from, so messages name what was written. */
export class Translation {
  request: Mapping = {};
  readonly warnings: Finding[] = [];
  readonly #refusals: KeyProblem[] = [];
  readonly #origins: { to: KeyPath; from: KeyPath }[] = [];

  constructor(readonly document: SourceDocument) {}

  /** The value at a dotted path of the document. Null and empty text count as absent, as they do in Go. */
  get(path: string): unknown {
    const value = path.split('.').reduce((at, key) => (isMapping(at) ? at[key] : undefined), this.document.value);
    return value === null || value === '' ? undefined : value;
  }

  move(from: string, to: string, value: unknown = this.get(from)): void {
    if (value === undefined) return;
    const [top = '', ...rest] = to.split('.');
    const nested = rest.reduceRight<unknown>((inner, key) => ({ [key]: inner }), value);
    this.request = overlay(this.request, { [top]: nested });
    this.#origins.push({ to: to.split('.'), from: from.split('.') });
  }

  /** Takes a document that is a request already. */
  adopt({ $schema: _forEditors, ...request }: Mapping): void {
    this.request = expandShorthands(request);
  }

  warn(reason: Reason, path: string, message: string): void {
    this.warnings.push({ reason, message: this.#describe({ path: path.split('.'), message }) });
  }

  refuse(path: KeyPath, message: string): void {
    this.#refusals.push({ path, message });
  }

  /** Each as `file:line: key: message`. */
  problems(): string[] {
    const found = patchProblems(this.request).map(({ path, message }) => ({ path: this.#originOf(path), message }));
    return [...this.#refusals, ...found].map((problem) => this.#describe(problem));
  }

  #originOf(path: KeyPath): KeyPath {
    const origin = this.#origins.find(({ to }) => to.every((key, index) => path[index] === key));
    return origin ? [...origin.from, ...path.slice(origin.to.length)] : path;
  }

  #describe(problem: KeyProblem): string {
    return `${this.document.locate(problem.path)}: ${describeProblem(problem)}`;
  }
}
