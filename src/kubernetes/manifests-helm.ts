import { z } from 'zod';
import { type Kubernetes, withQuery } from './client.js';

const recordsSchema = z.object({
  items: z.array(z.object({ metadata: z.object({ labels: z.object({ name: z.string().optional() }) }) })).nullish(),
});

/** Helm keeps each revision of a release in a Secret. They are large, so only their labels are asked for. */
export async function listHelmReleases({ transport }: Kubernetes): Promise<string[]> {
  const { body } = await transport.fetch({
    method: 'GET',
    path: withQuery('/api/v1/secrets', { labelSelector: 'owner=helm,status notin (superseded,uninstalled)' }),
    headers: { accept: 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1' },
  });
  return recordsSchema.parse(JSON.parse(body)).items?.flatMap(({ metadata }) => metadata.labels.name ?? []) ?? [];
}
