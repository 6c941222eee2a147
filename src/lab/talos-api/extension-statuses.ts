import { LayerSchema } from '../../gen/resource/extensions_pb.js';
import { type Build, EMPTY_SCHEMATIC } from '../images.js';
import { kernelOf } from '../releases.js';
import { type Entry, encoded } from './resource-kind.js';

/** The official extensions that bring kernel modules. */
const WITH_MODULES = [
  /^(amazon-ena|amdgpu|binfmt-misc|btrfs|cachefilesd|drbd|hailort|i915|intel-npu|joydev|mei|nfsd|panfrost)$/,
  /^(dvb-cx23885|gpio-pinctrl|mellanox-mstflint|multipath-tools|rockchip-rknn)$/,
  /^(px-fuse|tenstorrent|thunderbolt|uhid|uinput|vc4|xe|zfs)$/,
  /-drivers?$|^nonfree-kmod-nvidia|^nvidia-open-gpu-kernel-modules/,
];

function layer(id: string, metadata: { name: string; version: string; author: string; description: string }): Entry {
  return { id, spec: { image: `${id}.sqsh`, metadata }, proto: encoded(LayerSchema, { metadata }) };
}

export function extensionStatuses({ talos, schematic, factory, extensions: names }: Build): Entry[] {
  const compatibility = { talos: { version: '>= v1.0.0' } };
  const real = names.map((name) => ({
    name,
    version: 'v0.2.0',
    author: 'Sidero Labs',
    description: name,
    compatibility,
  }));
  const listed = names.map((name) => `            - siderolabs/${name}\n`).join('');
  const virtual = {
    name: 'schematic',
    author: `Image Factory (https://${factory}/)`,
    description: 'Names the schematic that this image was built from.',
    compatibility,
    extraInfo:
      schematic === EMPTY_SCHEMATIC
        ? 'customization: {}\n'
        : `customization:\n    systemExtensions:\n        officialExtensions:\n${listed}`,
  };
  const modules = {
    name: 'modules.dep',
    version: kernelOf(talos),
    author: 'Talos Machinery',
    description: 'The dependencies among the kernel modules of all extensions.',
  };
  const hasModules = names.some((name) => WITH_MODULES.some((pattern) => pattern.test(name)));
  return [
    ...[...real, ...(schematic ? [{ ...virtual, version: schematic }] : [])].map((metadata, index) =>
      layer(String(index), metadata),
    ),
    ...(hasModules ? [layer(modules.name, modules)] : []),
  ];
}
