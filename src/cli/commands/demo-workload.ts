import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Lab } from '../../lab/index.js';
import { findProgram } from '../../programs/index.js';
import { run } from '../../programs/path.js';

const MANIFESTS = `
apiVersion: apps/v1
kind: Deployment
metadata: { name: web }
spec:
  replicas: 3
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec:
      containers: [{ name: web, image: "registry.example/web:1" }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: web }
spec:
  maxUnavailable: 1
  selector: { matchLabels: { app: web } }
`;

/** Three pods, of which only one may be down at a time. Returns when all are ready. */
export async function deployGuardedWorkload(lab: Lab, signal: AbortSignal): Promise<void> {
  const program = await findProgram('kubectl');
  const kubectl = (...args: string[]) =>
    run(program, args, { env: { KUBECONFIG: lab.kubeconfig, HOME: lab.dir }, signal });
  const file = join(lab.dir, 'web.yaml');
  await writeFile(file, MANIFESTS);
  await kubectl('create', '--validate=false', '--filename', file);
  await kubectl('wait', 'poddisruptionbudget/web', '--for=jsonpath={.status.currentHealthy}=3', '--timeout=120s');
}
