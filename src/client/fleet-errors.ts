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
        `finish, or end it first: belay fleet abort ${fleet}`,
    );
  }
}
