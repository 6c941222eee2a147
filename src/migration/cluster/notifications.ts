import { z } from 'zod';
import type { StateOf } from '../../api/carried.js';
import { notificationsSchema } from '../../domain/carried/run.js';
import type { History } from '../history.js';

const { outbox } = notificationsSchema.shape;

const storedSchema = z.object({
  started: z.boolean().default(false),
  announcedBlock: z.boolean().default(false),
  outbox: outbox.default([]),
});

/** What people have been told. The new run tells them whatever is different from that. */
export function notificationsOf({ carried, events }: History): StateOf<'notifications'> {
  const stored = storedSchema.parse(carried);
  let { started, announcedBlock: blocked } = stored;
  const unsent = stored.outbox;
  for (const event of events) {
    if (!('activity' in event) || event.activity.type !== 'notify') continue;
    const news = outbox.element.parse(event.activity.args[1]);
    if (event.kind !== 'scheduled') {
      unsent.shift();
      if (news.event === 'finished') [started, blocked] = [false, false];
    } else if (unsent.length === 0) {
      unsent.push(news);
      started ||= news.event === 'started';
      if (news.event === 'blocked' || news.event === 'resumed') blocked = news.event === 'blocked';
    }
  }
  // The new run has its own ending to announce.
  return { started, blocked, outbox: unsent.filter(({ event }) => event !== 'finished') };
}
