import { Session } from 'node:inspector/promises';

const MODULE = /^\/\*\*\*\/ "(.+)"/gm;
/** Each place at which workflow code waits, or could add to the history. */
const WAITS = /\b(await|yield)\b|\.(condition|sleep|startChild|upsert\w+)\)\(|\bactivities\.\w+\(/g;

/** Runs `work`, and returns each line of the workflows' own code in `bundle` that waits and was never reached. */
export async function unreachedWaits(bundle: string, work: () => Promise<unknown>): Promise<string[]> {
  const session = new Session();
  session.connect();
  await session.post('Profiler.enable');
  await session.post('Profiler.startPreciseCoverage', { detailed: true, callCount: true });
  await work();
  const { result } = await session.post('Profiler.takePreciseCoverage');
  session.disconnect();

  const scripts = result.filter(({ url }) => url.includes('workflow-bundle'));
  if (scripts.length === 0) throw new Error('The bundle did not run in this thread.');
  // V8 counts nested ranges, of which the innermost has the last word.
  const counts = scripts.map(({ functions }) =>
    functions
      .flatMap(({ ranges }) => ranges)
      .toSorted((a, b) => a.endOffset - a.startOffset - (b.endOffset - b.startOffset)),
  );
  const isReached = (at: number) =>
    counts.some((ranges) => ranges.find(({ startOffset, endOffset }) => startOffset <= at && at < endOffset)?.count);

  const modules = [...bundle.matchAll(MODULE)];
  const places = [...bundle.matchAll(WAITS)].flatMap(({ index }) => {
    const file = modules.findLast((module) => module.index < index)?.[1];
    const line = bundle.slice(bundle.lastIndexOf('\n', index), bundle.indexOf('\n', index)).trim();
    return file?.startsWith('./dist/workflows/') && !/^(\/\/|\/?\*)/.test(line)
      ? [{ index, text: `${file}: ${line}` }]
      : [];
  });
  if (places.length === 0) throw new Error('The bundle has no workflow code where it was looked for.');
  return [...new Set(places.filter(({ index }) => !isReached(index)).map(({ text }) => text))];
}
