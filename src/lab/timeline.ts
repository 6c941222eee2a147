import { Changes } from './changes.js';

export type LabEvent =
  | 'added'
  | 'removed'
  | 'pull-started'
  | 'pulled'
  | 'pull-failed'
  | 'upgrade-requested'
  | 'reboot-requested'
  | 'cordoned'
  | 'uncordoned'
  | 'install-started'
  | 'installed'
  | 'install-failed'
  | 'hung'
  | 'down'
  | 'rolled-back'
  | 'booted'
  | 'ready'
  | 'config-applied'
  | 'component-restarting'
  | 'component-started'
  | 'component-crashed'
  | 'lapse-started'
  | 'lapse-ended'
  | 'etcd-stopped'
  | 'etcd-started'
  | 'apiserver-ready'
  | 'violation';

export interface TimelineEntry {
  at: string;
  node: string;
  event: LabEvent;
  /** The image, version, mode or component that the event is about. */
  detail?: string;
  /** For `apiserver-ready`: how long the real process took from its start to a good `/readyz`. */
  durationMs?: number;
}

/** What happened since the lab became ready. */
export class Timeline {
  readonly entries: TimelineEntry[] = [];
  readonly changes = new Changes();
  #isOpen = false;

  get isOpen(): boolean {
    return this.#isOpen;
  }

  open(): void {
    this.#isOpen = true;
  }

  close(): void {
    this.#isOpen = false;
  }

  record(node: string, event: LabEvent, detail?: string, durationMs?: number): void {
    if (!this.#isOpen) return;
    this.entries.push({
      at: new Date().toISOString(),
      node,
      event,
      ...(detail === undefined ? {} : { detail }),
      ...(durationMs === undefined ? {} : { durationMs }),
    });
    this.changes.notify();
  }
}
