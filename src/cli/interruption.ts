import { ExitCode, ExitError } from './exit.js';

/** npm passes on a Ctrl-C that the terminal has already delivered, so one key press can arrive twice. */
const ECHO_MS = 1000;

/** Aborted by Ctrl-C, SIGTERM or a closed terminal, so that a command can end in order. Asking again ends it at once. */
export function interruption(message = 'Stopped.'): AbortSignal {
  const controller = new AbortController();
  let firstAt: number | undefined;
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(signal, () => {
      firstAt ??= Date.now();
      if (Date.now() - firstAt > ECHO_MS) process.exit(ExitCode.interrupted);
      controller.abort(new ExitError(ExitCode.interrupted, message));
    });
  }
  return controller.signal;
}
