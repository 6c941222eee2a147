import { Trouble } from '../api/finding.js';
import type { Fleet, FleetInput } from '../api/fleet-upgrade.js';
import { parseFleet } from '../domain/request/fleet-schema.js';
import { abridge, describeProblem } from '../domain/request/problems.js';
import { FileFault, readText } from './text-file.js';
import { parseDocuments, type SourceDocument } from './yaml-documents.js';

/** Reads a fleet from a file, or from standard input for `-`. */
export async function readFleetFile(path: string): Promise<{ input: FleetInput & { name: string }; fleet: Fleet }> {
  const document = await readDocument(path).catch((error: unknown) => {
    throw error instanceof FileFault ? invalid([error.message]) : error;
  });
  const parsed = parseFleet(document.value);
  if (parsed.ok) return parsed;
  throw invalid(parsed.problems.map((problem) => `${document.locate(problem.path)}: ${describeProblem(problem)}`));
}

async function readDocument(path: string): Promise<SourceDocument> {
  const name = path === '-' ? 'standard input' : path;
  const documents = parseDocuments(name, await readText(name, path === '-' ? process.stdin : undefined));
  const [document] = documents;
  if (document && documents.length === 1) return document;
  throw new FileFault(`${name}: Expected one fleet, but found ${documents.length} documents.`);
}

function invalid(problems: string[]): Trouble {
  return new Trouble('invalid', { reason: 'InvalidFleet', message: abridge(problems).join('\n') });
}
