import { messageOf } from '../api/finding.js';
import { type ConnectionSettings, openClient } from '../client/connection.js';
import { migrateRuns } from '../migration/migrate.js';
import type { Log } from './log.js';

/** Temporal's list of open runs lags, and may have lacked one that began or continued just before the old worker stopped. */
const SECOND_LOOK_MS = 30_000;

/** Migrates the open runs of 0.1.0, and looks once more a little later. Nothing that goes wrong stops the worker. */
export async function startMigration(temporal: ConnectionSettings, taskQueue: string, log: Log): Promise<Disposable> {
  const look = () =>
    migrate(temporal, taskQueue, log).catch((error: unknown) => {
      log.warn({ error: messageOf(error) }, 'Cannot look for open runs of 0.1.0. Any that there are will not go on');
    });
  await look();
  const timer = setTimeout(() => void look(), SECOND_LOOK_MS).unref();
  return { [Symbol.dispose]: () => clearTimeout(timer) };
}

async function migrate(temporal: ConnectionSettings, taskQueue: string, log: Log): Promise<void> {
  const client = await openClient(temporal);
  const { migrated, failed } = await migrateRuns(client, { taskQueue }).finally(() => client.connection.close());
  for (const workflowId of migrated) log.info({ workflowId }, 'A run of 0.1.0 carries on as a new run');
  for (const { workflowId, message: error } of failed) {
    log.error(
      { workflowId, error },
      'A run of 0.1.0 cannot be migrated. Finish it with a worker of 0.1.0, or terminate it and send its request again',
    );
  }
}
