import { createLogUpdate } from 'log-update';

/** Lines at the bottom of a terminal that are redrawn in place. */
export interface LiveArea {
  draw(frame: string): void;
  clear(): void;
}

/** Nothing, unless the stream is a terminal that can move its cursor and knows its size. */
export function liveAreaOn(stream: NodeJS.WriteStream): LiveArea | undefined {
  if (!stream.isTTY || !stream.rows || !stream.columns || process.env.TERM === 'dumb') return undefined;
  // Hiding the cursor would install signal handlers that end the process before it has stopped in order.
  const update = createLogUpdate(stream, { showCursor: true });
  let shown: string | undefined;
  return {
    draw(frame) {
      if (frame === shown) return;
      shown = frame;
      // log-update's own partial redraw loses its place when a frame changes height. Corked, the two do not flicker.
      stream.cork();
      update.clear();
      update(frame);
      stream.uncork();
    },
    clear() {
      shown = undefined;
      update.clear();
    },
  };
}
