import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Lab, ScenarioInput } from '../../lab/index.js';
import { findProgram } from '../../programs/index.js';
import { run } from '../../programs/path.js';

/** Between them, the workers take both of Talos' upgrade calls: the newer one would drop the kernel argument of w-2. */
export const SCENARIO = {
  talos: 'v1.12.6',
  kubernetes: 'v1.33.4',
  nodes: [
    { name: 'cp', role: 'controlplane', count: 3 },
    { name: 'w-1', role: 'worker', talos: 'v1.13.5' },
    {
      name: 'w-2',
      role: 'worker',
      talos: 'v1.13.5',
      bootloader: 'grub',
      configPatch: { machine: { install: { extraKernelArgs: ['intel_iommu=on'], grubUseUKICmdline: false } } },
    },
  ],
} satisfies ScenarioInput;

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

/** Takes the label off a control plane, and runs three pods of which only one may be down. Returns when all are ready. */
export async function furnish(lab: Lab, signal: AbortSignal): Promise<void> {
  const program = await findProgram('kubectl');
  const kubectl = (...args: string[]) =>
    run(program, args, { env: { KUBECONFIG: lab.kubeconfig, HOME: lab.dir }, signal });
  const file = join(lab.dir, 'web.yaml');
  await writeFile(file, MANIFESTS);
  await kubectl('label', 'node/cp-3', 'node-role.kubernetes.io/control-plane-');
  await kubectl('create', '--validate=false', '--filename', file);
  await kubectl('wait', 'poddisruptionbudget/web', '--for=jsonpath={.status.currentHealthy}=3', '--timeout=120s');
}
