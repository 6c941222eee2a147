import type { Boot } from '../machine/boot.js';
import { codeName, goError, type Method, RpcError } from './method.js';

function goDuration(ms: number): string {
  if (ms < 1) return `${Number((ms * 1000).toFixed(3))}µs`;
  if (ms < 1000) return `${Number(ms.toFixed(6))}ms`;
  const minutes = Math.floor(ms / 60_000);
  return `${minutes > 0 ? `${minutes}m` : ''}${Number(((ms % 60_000) / 1000).toFixed(9))}s`;
}

/** Serves an authorised call, and writes the lines that machined logs for every one. */
export async function withRequestLog(boot: Boot, method: Method, roles: string[], serve: () => Promise<void>) {
  const { parent, name, methodKind } = method.desc;
  const verdict = `authorized ([${method.roles.join(' ')}] includes [${roles.join(' ')}])`;
  // From 1.14 the authorizer has no line of its own.
  const note = boot.runs('1.14.0') ? ` {${verdict}}` : '';
  if (!note) boot.journal.raw(`machined/authz/authorizer ${verdict}`);
  const startedAt = performance.now();
  const log = (code: string, outcome: string) => {
    const call = `[/${parent.typeName}/${name}] ${goDuration(performance.now() - startedAt)}`;
    const metadata = `:authority=localhost;content-type=application/grpc;talos-role=${roles.join()}`;
    const kind = methodKind === 'unary' ? 'unary' : 'stream';
    boot.journal.raw(`machined ${code} ${call} ${kind} ${outcome}${note} (${metadata})`);
  };
  try {
    await serve();
  } catch (error) {
    log(error instanceof RpcError ? codeName(error.code) : 'Unknown', goError(error));
    throw error;
  }
  log('OK', 'Success');
}
