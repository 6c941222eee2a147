import { join } from 'node:path';
import { Connection } from '@temporalio/client';
import { msToTs } from '@temporalio/common';
import type { ConnectionSettings } from '../client/connection.js';
import type { WorkerSettings } from './settings.js';
import { lockStateDirectory } from './state-lock.js';
import { startTemporalServer } from './temporal-server.js';

export interface EmbeddedTemporal extends AsyncDisposable {
  connection: ConnectionSettings;
  /** The settings of a worker beside this server: it takes snapshots, and links to the server's Web UI. */
  settings: WorkerSettings;
  /** Rejects when the server ends. */
  failure: Promise<never>;
}

/** Temporal with its Web UI on loopback, and its database in the state directory. */
export async function startEmbeddedTemporal(settings: WorkerSettings): Promise<EmbeddedTemporal> {
  const { stateDir, embeddedPort } = settings;
  const lock = await lockStateDirectory(stateDir);
  try {
    const server = await startTemporalServer({ port: embeddedPort, database: join(stateDir, 'temporal.db'), ui: true });
    await keepEndedRuns(server.address);
    const failure = server.exited.then((lastWords) => {
      throw new Error(`The embedded Temporal has stopped: ${lastWords}. Run the same command again to carry on.`);
    });
    // It also rejects after a deliberate stop, when nobody is listening.
    failure.catch(() => {});
    return {
      connection: { address: server.address, namespace: 'default' },
      settings: {
        ...settings,
        snapshotDir: settings.snapshotDir ?? join(stateDir, 'snapshots'),
        webUi: settings.webUi ?? server.uiUrl,
      },
      failure,
      async [Symbol.asyncDispose]() {
        await server.stop();
        await lock[Symbol.asyncDispose]();
      },
    };
  } catch (error) {
    await lock[Symbol.asyncDispose]();
    throw error;
  }
}

/** The server's own default forgets a run one day after its end. */
async function keepEndedRuns(address: string): Promise<void> {
  const connection = Connection.lazy({ address });
  const config = { workflowExecutionRetentionTtl: msToTs('30 days') };
  await connection.workflowService.updateNamespace({ namespace: 'default', config }).finally(() => connection.close());
}
