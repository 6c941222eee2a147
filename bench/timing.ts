/** In seconds. */
export type Timing = Record<'pull' | 'install' | 'reboot' | 'kubelet' | 'podStop', number>;

export const MODELLED: Timing = { pull: 2, install: 2, reboot: 5, kubelet: 2, podStop: 1 };
export const INSTANT: Timing = { pull: 0, install: 0, reboot: 0, kubelet: 0, podStop: 0 };
