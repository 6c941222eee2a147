import { show } from '../domain/request/values.js';
import type { Translation } from './translation.js';

export const KSAIL_GROUP = 'ksail.io';

const IGNORED = 'KSailFieldIgnored';
const TALOS = 'spec.cluster.talos';
const PINS = { talos: `${TALOS}.version`, kubernetes: 'spec.cluster.kubernetesVersion' };

/** Takes the version pins and the schematic. The rest of the file describes how to create a cluster. */
export function translateKsail(file: Translation): void {
  const distribution = file.get('spec.cluster.distribution') ?? 'Talos';
  if (!isNamed(distribution, 'talos')) {
    return file.refuse(
      ['spec', 'cluster', 'distribution'],
      `Belay upgrades Talos clusters, not ${show(distribution)}.`,
    );
  }
  if (isNamed(file.get('spec.cluster.provider'), 'omni')) {
    return file.refuse(['spec', 'cluster', 'provider'], 'Omni upgrades the clusters that it manages itself.');
  }

  for (const [product, pin] of Object.entries(PINS)) {
    if (file.get(pin) !== undefined) file.move(pin, `${product}.version`);
    else file.warn('KSailVersionUnpinned', pin, 'Not set. KSail would follow the newest release; Belay needs a pin.');
  }

  const schematic = `${TALOS}.schematicId`;
  if (file.get(PINS.talos) !== undefined) file.move(schematic, 'talos.schematic');
  else if (file.get(schematic) !== undefined) file.warn(IGNORED, schematic, `Ignored without ${PINS.talos}.`);

  if (file.get(`${TALOS}.iso`) !== undefined) {
    file.warn(IGNORED, `${TALOS}.iso`, `An ISO only boots new machines, and upgrades nothing. ${PINS.talos} does.`);
  }
  if (file.get(`${TALOS}.extensions`) !== undefined && file.get(schematic) === undefined) {
    file.warn(IGNORED, `${TALOS}.extensions`, 'Ignored. Each node keeps its extensions, unless schematicId is set.');
  }
}

function isNamed(value: unknown, name: string): boolean {
  return typeof value === 'string' && value.trim().toLowerCase() === name;
}
