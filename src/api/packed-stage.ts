import type { Stage } from './plan.js';

/**
 * A stage as it travels in a payload. Most steps differ only in their node, so `stage` keeps one step of each sort, and
 * `steps` says which one each node is like. That keeps 1,000 nodes far below a payload's limit.
 */
export interface PackedStage<S extends Stage = Stage> {
  stage: S;
  steps: [name: string, address: string, like: number][];
}

export function fold<S extends Stage>(stage: S): PackedStage<S> {
  const sorts = new Map<string, number>();
  const nodes: S['nodes'][number][] = [];
  const steps = stage.nodes.map((step): PackedStage['steps'][number] => {
    const { name, address, ...sort } = step;
    const key = JSON.stringify(sort);
    const like = sorts.get(key) ?? nodes.push(step) - 1;
    sorts.set(key, like);
    return [name, address, like];
  });
  return { stage: { ...stage, nodes }, steps };
}

export function unfold<S extends Stage>({ stage, steps }: PackedStage<S>): S {
  return { ...stage, nodes: steps.map(([name, address, like]) => ({ ...stage.nodes[like], name, address })) };
}
