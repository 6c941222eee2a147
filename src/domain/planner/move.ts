import type { Finding } from '../../api/finding.js';
import type { Stage } from '../../api/plan.js';

/** Why a stage cannot be next. */
export interface Obstacle extends Finding {
  /** It exists only because a node was skipped, so the stage is left out and nothing is refused. */
  excused: boolean;
  /** A Kubernetes hop would bring it closer to clearing. */
  wantsHop?: boolean;
}

/** A stage that could come next. */
export interface Move {
  stage: Stage;
  obstacles: Obstacle[];
  /** Why it is on the path, where that is not plain. */
  warnings?: Finding[];
  /** Moves the cluster to where the stage leaves it. */
  apply(): void;
}
