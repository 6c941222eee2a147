import { Code } from '../../gen/common/common_pb.js';
import {
  PhaseEvent_Action,
  PhaseEventSchema,
  SequenceEvent_Action,
  SequenceEventSchema,
  TaskEvent_Action,
  TaskEventSchema,
} from '../../gen/machine/events_pb.js';
import { aborted, inBackground, messageOf, scope, sleep } from '../changes.js';
import { isWorkload } from '../kube-api/objects.js';
import { type Boot, Stage } from './boot.js';
import { cordonAndDrain } from './drain.js';
import { install } from './installer.js';
import type { Machine } from './machine.js';

interface Sequence {
  name: 'upgrade' | 'stageUpgrade' | 'reboot';
  boot: Boot;
  actorId: string;
  control: AbortController;
}

type Phase = [phase: string, task: string, run: (signal: AbortSignal) => Promise<void>];

/** The ways in which a machine takes itself down. One runs at a time, and each ends in a reboot. */
export class Sequencer {
  #current: Sequence | undefined;
  #hung: Sequence | undefined;

  constructor(private readonly machine: Machine) {}

  get isHung(): boolean {
    return this.#hung?.control.signal.aborted === false;
  }

  upgrade(boot: Boot, image: string, actorId: string): void {
    const sequence = this.#lock('upgrade', boot, actorId);
    if (!sequence) return;
    const { machine } = this;
    const runInstaller = async (signal: AbortSignal) => {
      const exitCode = await install(machine, image, {
        api: 'legacy',
        signal,
        output: (text) => {
          for (const line of text.match(/.+/g) ?? []) boot.journal.print(line);
        },
      });
      if (exitCode !== 0) throw new Error(`task "upgrade" failed: exit code ${exitCode}`);
    };
    machine.record('upgrade-requested', image);
    machine.cluster.referee.upgradeStarted(machine);
    this.#run(sequence, Stage.UPGRADING, [
      ['drain', 'cordonAndDrainNode', (signal) => cordonAndDrain(boot, signal)],
      ...this.#shutdown(boot),
      ['upgrade', 'upgrade', runInstaller],
    ]);
  }

  stageUpgrade(boot: Boot, image: string, actorId: string): void {
    // The image is written to META before the sequence asks for the lock.
    this.machine.stagedImage = image;
    const sequence = this.#lock('stageUpgrade', boot, actorId);
    if (!sequence) return;
    this.machine.record('upgrade-requested', `${image}, staged`);
    this.machine.cluster.referee.upgradeStarted(this.machine);
    this.#run(sequence, Stage.REBOOTING, this.#shutdown(boot));
  }

  /** A reboot takes over from another reboot, but from an upgrade only when told to. */
  reboot(boot: Boot, { actorId = '', mode = 'default', takeOver = false }): void {
    if (takeOver || this.#current?.name === 'reboot') this.#current?.control.abort();
    const sequence = this.#lock('reboot', boot, actorId);
    if (!sequence) return;
    this.machine.record('reboot-requested', mode);
    this.#run(sequence, Stage.REBOOTING, this.#shutdown(boot, mode === 'force'));
  }

  #lock(name: Sequence['name'], boot: Boot, actorId: string): Sequence | undefined {
    // An upgrade or a reboot takes over from a boot that has not ended. A staged upgrade cannot.
    const isBootInTheWay = name === 'stageUpgrade' && boot.stage === Stage.BOOTING;
    if (isBootInTheWay || this.#current?.control.signal.aborted === false) {
      const error = { code: Code.LOCKED, message: 'sequence not started: locked' };
      boot.journal.publish(SequenceEventSchema, { sequence: name, error });
      return undefined;
    }
    this.#current = { name, boot, actorId, control: scope(boot.power.signal) };
    return this.#current;
  }

  #shutdown(boot: Boot, isForced = false): Phase[] {
    const { machine } = this;
    const { referee, scenario } = machine.cluster;
    const stopPods = async (signal: AbortSignal) => {
      const workloads = machine.kubelet.pods.running(boot).filter(isWorkload);
      referee.rebootKills(machine, workloads);
      if (workloads.length > 0 && !isForced) await sleep(scenario.timing.podStop, signal);
    };
    const stopServices = async () => {
      if (machine.etcd && !boot.services.signal.aborted) referee.rebootStopsEtcd(machine);
      referee.apiServerStopping(machine, 'rebooting');
      boot.services.abort();
      boot.update();
      await machine.etcd?.stop(isForced ? 'abruptly' : 'cleanly');
    };
    return [
      ['cleanup', 'stopAllPods', stopPods],
      ['stopServices', 'stopServicesForUpgrade', stopServices],
    ];
  }

  #run(sequence: Sequence, stage: Stage, phases: Phase[]): void {
    const { name, boot, actorId, control } = sequence;
    // On news of a reboot sequence talosctl drops its event stream for a second, in which a lab node can come and go.
    if (name !== 'reboot') {
      boot.journal.publish(SequenceEventSchema, { sequence: name, action: SequenceEvent_Action.START }, actorId);
    }
    boot.enter(stage);
    inBackground(this.#runToReboot(sequence, phases, control.signal));
  }

  async #runToReboot(sequence: Sequence, phases: Phase[], signal: AbortSignal): Promise<void> {
    const { name, boot, actorId } = sequence;
    // Lets the reply to the request leave first.
    await sleep(0, signal);
    try {
      for (const phase of phases) await this.#runPhase(sequence, phase, signal);
    } catch (cause) {
      signal.throwIfAborted();
      const error = { code: Code.FATAL, message: `sequence failed: ${messageOf(cause)}` };
      boot.journal.print(error.message);
      boot.journal.publish(SequenceEventSchema, { sequence: name, error }, actorId);
      if (!boot.services.signal.aborted) for (const [, , run] of this.#shutdown(boot, true)) await run(signal);
    }
    signal.throwIfAborted();
    boot.enter(Stage.REBOOTING);
    if (this.machine.suffers('hangs-in-shutdown')) {
      this.#hung = sequence;
      this.machine.record('hung');
      return aborted(signal);
    }
    this.machine.restart();
  }

  async #runPhase({ boot: { journal }, actorId }: Sequence, [phase, task, run]: Phase, signal: AbortSignal) {
    signal.throwIfAborted();
    journal.print(`task ${task}: starting`);
    journal.publish(PhaseEventSchema, { phase, action: PhaseEvent_Action.START }, actorId);
    journal.publish(TaskEventSchema, { task, action: TaskEvent_Action.START }, actorId);
    try {
      await run(signal);
      journal.print(`task ${task}: done`);
    } finally {
      journal.publish(TaskEventSchema, { task, action: TaskEvent_Action.STOP }, actorId);
      journal.publish(PhaseEventSchema, { phase, action: PhaseEvent_Action.STOP }, actorId);
    }
  }
}
