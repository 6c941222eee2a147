import { command, commandLine, operand } from '../api/command.js';
/** Temporal did not answer, or turned us away. */
export class TemporalUnreachableError extends Error {
  override readonly name = 'TemporalUnreachableError';

  constructor(
    readonly address: string,
    reason: string,
    options?: ErrorOptions,
  ) {
    super(`Cannot use Temporal at ${address}: ${reason}.`, options);
  }
}

/** The address, profile, certificates or namespace that were given for Temporal are wrong. */
export class TemporalSettingsError extends Error {
  override readonly name = 'TemporalSettingsError';
  readonly exitCode = 2;
}

/** Temporal knows no upgrade of this cluster or, for a signal, none that is still running. */
export class NoSuchRunError extends Error {
  override readonly name = 'NoSuchRunError';
  readonly exitCode = 2;

  constructor(
    readonly cluster: string,
    wanted: 'any' | 'running',
  ) {
    super(wanted === 'any' ? `Temporal knows no upgrade of ${cluster}.` : `No upgrade of ${cluster} is running.`);
  }
}

/** Temporal knows no fleet of this name or, for a signal, none that is still running. */
export class NoSuchFleetError extends Error {
  override readonly name = 'NoSuchFleetError';
  readonly exitCode = 2;

  constructor(
    readonly fleet: string,
    wanted: 'any' | 'running',
  ) {
    super(wanted === 'any' ? `Temporal knows no fleet ${fleet}.` : `No fleet ${fleet} is running.`);
  }
}

/** A fleet of this name is running, and not with the input that was given now. */
export class FleetBusyError extends Error {
  override readonly name = 'FleetBusyError';
  readonly exitCode = 2;

  constructor(readonly fleet: string) {
    super(
      `The fleet ${fleet} is already running, and was not started from this input. Nothing was changed. Let it ` +
        `finish, or end it first: ${commandLine(command('Abort it', 'belay', 'fleet', 'abort', ...operand(fleet)))}`,
    );
  }
}
