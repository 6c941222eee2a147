import { type Client, Connection } from '@temporalio/client';
import { msToTs } from '@temporalio/common';
import { type ConnectionSettings, clientOptions } from '../client/connection.js';
import { ensureDatabase } from './database.js';
import type { WorkerSettings } from './settings.js';
import { lockStateDirectory } from './state-lock.js';
import { startTemporalServer } from './temporal-server.js';

const SERVES_ONLY = 'talos-belay/serves-only';

export interface EmbeddedTemporal extends AsyncDisposable {
  connection: ConnectionSettings;
  /** The settings of a worker beside this server: it links to the server's Web UI. */
  settings: WorkerSettings;
  /** Rejects when the server ends. */
  failure: Promise<never>;
}

/**
 * Temporal with its Web UI on loopback, and its database in the state directory. `servesOnly` are the workflow IDs
 * that its worker is confined to, if it is.
 */
export async function startEmbeddedTemporal(
  settings: WorkerSettings,
  servesOnly: string[] = [],
): Promise<EmbeddedTemporal> {
  const { stateDir, embeddedPort } = settings;
  const lock = await lockStateDirectory(stateDir);
  try {
    const database = await ensureDatabase(stateDir);
    const server = await startTemporalServer({ port: embeddedPort, database, ui: true });
    await configureNamespace(server.address, servesOnly);
    const failure = server.exited.then((lastWords) => {
      throw new Error(`The embedded Temporal has stopped: ${lastWords}. Run the same command again to carry on.`);
    });
    // It also rejects after a deliberate stop, when nobody is listening.
    failure.catch(() => {});
    return {
      connection: { address: server.address, namespace: 'default' },
      settings: { ...settings, webUi: settings.webUi ?? server.uiUrl },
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

async function configureNamespace(address: string, servesOnly: string[]): Promise<void> {
  const connection = Connection.lazy(clientOptions({ address }));
  // The server's own default forgets a run one day after its end.
  const config = { workflowExecutionRetentionTtl: msToTs('30 days') };
  const updateInfo = { data: { [SERVES_ONLY]: servesOnly.join('\n') } };
  await connection.workflowService
    .updateNamespace({ namespace: 'default', config, updateInfo })
    .finally(() => connection.close());
}

/** The workflow IDs that a Temporal's worker is confined to, if it is the embedded one of a command. */
export async function confinementOf({
  workflowService,
  options: { namespace },
}: Client): Promise<string[] | undefined> {
  const { namespaceInfo } = await workflowService.describeNamespace({ namespace });
  const servesOnly = namespaceInfo?.data?.[SERVES_ONLY];
  return servesOnly ? servesOnly.split('\n') : undefined;
}
