import { normalVersion } from '../domain/request/values.js';
import { warnUnpinned } from './talhelper.js';
import type { Translation } from './translation.js';

/** Takes the cluster's name, the version pins and the schematic of a `topf.yaml`. A node may override the last two. */
export function translateTopf(file: Translation): void {
  file.move('clusterName', 'cluster');
  for (const product of ['talos', 'kubernetes']) {
    const pin = `${product}Version`;
    if (file.get(pin) === undefined) warnUnpinned(file, pin);
    file.move(pin, `${product}.version`);
  }
  for (const path of overridesOf(file, 'talosVersion', normalVersion)) {
    const message =
      'This node has a version of its own, and a run has one target. Pass --talos, and keep the node out with the annotation talos-belay/hold or with nodes.selector.';
    file.refuse(path, message, 'talos.version');
  }
  takeSchematic(file);
}

function takeSchematic(file: Translation): void {
  const ignore = (path: string, why: string) =>
    file.warn('ClusterFileFieldIgnored', path, `Each node keeps the schematic that it runs, since ${why}.`);
  const schematic = file.get('schematicId');
  const [override] = overridesOf(file, 'schematicId');
  if (override) return ignore(override, 'a run cannot give them different ones');
  if (schematic === undefined) return;
  if (file.get('nodesProvider') !== undefined) ignore('schematicId', 'the nodes of a provider may have their own');
  else if (typeof schematic === 'string' && schematic.startsWith('@'))
    ignore('schematicId', 'this names a file and not an ID');
  else if (file.get('talosVersion') === undefined) ignore('schematicId', 'talosVersion is not set');
  else file.move('schematicId', 'talos.schematic');
}

/** Where nodes give a key another value than the cluster does. */
function overridesOf(file: Translation, key: string, normal = (text: string) => text): string[] {
  const valueAt = (path: string) => {
    const value = file.get(path);
    return typeof value === 'string' ? normal(value) : value;
  };
  const paths = file.entriesOf('nodes').map((node) => `${node}.${key}`);
  return paths.filter((path) => valueAt(path) !== undefined && valueAt(path) !== valueAt(key));
}
