import type { Lap, Moment } from './cases/race.js';
import { floorOf } from './floor.js';
import type { Race } from './tables.js';

const WIDTH = 960;
const LEFT = 140;
const PLOT = WIDTH - LEFT - 70;

/** Each is drawn from the event that opens it to the node's next event that closes it. Later ones are drawn on top. */
const SPANS: { label: string; color: string; from: Moment['event']; to: Moment['event'] }[] = [
  { label: 'drain', color: '#e69f00', from: 'cordoned', to: 'install-started' },
  { label: 'pull', color: '#56b4e9', from: 'pull-started', to: 'pulled' },
  { label: 'install', color: '#d55e00', from: 'install-started', to: 'installed' },
  { label: 'reboot, until ready', color: '#0072b2', from: 'down', to: 'ready' },
  { label: 'API server start', color: '#cc79a7', from: 'etcd-started', to: 'apiserver-ready' },
  { label: 'Kubernetes restart', color: '#009e73', from: 'component-restarting', to: 'component-started' },
];

function text(x: number, y: number, content: string, attributes = ''): string {
  return `<text x="${x.toFixed(1)}" y="${y.toFixed(1)}" ${attributes}>${content}</text>`;
}

function box(x: number, y: number, width: number, height: number, color: string): string {
  return `<rect x="${x}" y="${y}" width="${width.toFixed(1)}" height="${height}" fill="${color}"/>`;
}

/** One row for each node, control planes on top. */
function drawLap(contender: string, lap: Lap, top: number, rowHeight: number, scale: number): string[] {
  const { controlPlanes, workers } = lap.setting;
  const height = (controlPlanes + workers) * rowHeight;
  const rowOf = (node: string) => Number(node.split('-')[1]) - 1 + (node.startsWith('w-') ? controlPlanes : 0);
  const paths = SPANS.map(({ color, from, to }) => {
    const strokes = lap.timeline.flatMap(({ at, node, event }, index) => {
      const end = event === from && lap.timeline.slice(index).find((next) => next.node === node && next.event === to);
      const start = `${(LEFT + at * scale).toFixed(1)} ${top + (rowOf(node) + 0.5) * rowHeight}`;
      return end ? [`M${start}h${((end.at - at) * scale).toFixed(1)}`] : [];
    });
    return `<path d="${strokes.join('')}" stroke="${color}" stroke-width="${Math.max(rowHeight - 2, 2)}"/>`;
  });
  const middle = top + height / 2 + 4;
  return [
    box(LEFT, top, lap.seconds * scale, height, '#eef0f2'),
    ...paths,
    text(LEFT - 10, middle, contender, 'text-anchor="end"'),
    text(LEFT + lap.seconds * scale + 6, middle, `${Math.round(lap.seconds)} s`, 'font-weight="bold"'),
  ];
}

/** The contenders' timelines on one time axis for each race, as SVG. */
export function renderChart(races: Race[]): string {
  const parts = SPANS.flatMap(({ label, color }, index) => {
    const x = LEFT + [0, 75, 140, 220, 380, 525][index];
    return [box(x, 14, 12, 12, color), text(x + 17, 24, label)];
  });
  let y = 36;
  for (const { title, laps } of races) {
    const [[, belay]] = laps;
    const nodes = belay.setting.controlPlanes + belay.setting.workers;
    const rowHeight = nodes > 10 ? 2 : 10;
    const scale = PLOT / Math.max(...laps.map(([, lap]) => lap.seconds));
    parts.push(text(LEFT, y + 22, `${title} (one row for each node)`, 'font-weight="bold"'));
    y += 32;
    const top = y;
    for (const [contender, lap] of laps) {
      parts.push(...drawLap(contender, lap, y, rowHeight, scale));
      y += nodes * rowHeight + 10;
    }
    const floor = LEFT + floorOf(belay) * scale;
    parts.push(`<path d="M${floor.toFixed(1)} ${top}V${y}" stroke="#1f2328" stroke-dasharray="4 3"/>`);
    parts.push(text(floor, y + 14, `floor ${Math.round(floorOf(belay))} s`, 'text-anchor="middle"'));
    y += 24;
  }
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${y}" font-family="sans-serif" font-size="13" fill="#1f2328">`,
    '<title>Upgrade timelines of Belay and talosctl on the lab</title>',
    box(0, 0, WIDTH, y, '#fff'),
    ...parts,
    '</svg>\n',
  ].join('\n');
}
