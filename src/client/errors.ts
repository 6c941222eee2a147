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
