import type { SilenceLease } from '../../api/activities.js';
import type { Finding } from '../../api/finding.js';
import type { PollOptions } from '../../api/outcome.js';
import { leaseSilences } from '../../integrations/alertmanager.js';
import type { ActivitySettings } from '../../operations/settings.js';
import { heartbeating } from '../activity.js';

export function silenceActivities({ alertmanager }: ActivitySettings) {
  return {
    /** Alertmanager holds the only state. An upgrade never depends on it, so failures come back as warnings. */
    holdSilences: (call: PollOptions, lease: SilenceLease): Promise<Finding[]> =>
      heartbeating(async () => {
        if (lease.silences.length === 0) return [];
        if (!alertmanager) {
          const message = 'The request has silences, but the worker has no Alertmanager address. No alert is silenced.';
          return [{ reason: 'SilencesNotConfigured', message }];
        }
        return leaseSilences(alertmanager, call, lease);
      }),
  };
}
