import { Context } from '@temporalio/activity';
import { STATE_ATTRIBUTE } from '../../api/cluster-upgrade.js';

/** Temporal's `INDEXED_VALUE_TYPE_KEYWORD`. */
const KEYWORD = 2;

export function searchAttributeActivities() {
  return {
    /** Whether the namespace has Belay's search attribute. A worker that may not ask, as on Temporal Cloud, says no. */
    async hasStateAttribute(): Promise<boolean> {
      const { client, info } = Context.current();
      const listing = client.connection.operatorService.listSearchAttributes({ namespace: info.namespace });
      return listing.then(
        ({ customAttributes }) => customAttributes[STATE_ATTRIBUTE] === KEYWORD,
        () => false,
      );
    },
  };
}
