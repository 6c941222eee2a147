import type { CarriedFleet } from '../../api/carried.js';
import { isInTrouble } from '../../api/fleet-upgrade.js';
import { CARRIED_FORMAT } from '../../api/format.js';
import { Control } from '../runtime/control.js';
import { Parked, Stopped } from '../runtime/interruptions.js';
import { type FleetCluster, Waves } from './waves.js';

/** One upgrade of one fleet. */
export class FleetRun {
  readonly control: Control;
  readonly waves: Waves;

  constructor(
    readonly name: string,
    cancelled: Promise<void>,
    carried?: CarriedFleet,
  ) {
    this.control = new Control('fleet', cancelled, carried?.control);
    this.waves = new Waves(carried?.waves);
  }

  get carried(): Required<CarriedFleet> {
    return { format: CARRIED_FORMAT, control: this.control.carried, waves: this.waves.carried };
  }

  /** The one cluster that may start now, if any may. */
  get next(): FleetCluster | undefined {
    const { members, inFlight, current } = this.waves;
    const isFull = inFlight.length >= (current?.concurrency ?? 0);
    if (isFull || this.control.paused || members.some(isInTrouble)) return undefined;
    return members.find(({ step }) => step === 'pending');
  }

  /** Whether the fleet should stop what it is doing, to abort or to continue as new. */
  get windingDown(): boolean {
    return this.control.aborting || this.control.historyFull;
  }

  checkpoint(): void {
    if (this.control.aborting) throw new Stopped();
    if (this.windingDown) throw new Parked();
  }
}
