import { ONCE_MENDED, subject } from './entry.js';

const installer = subject('Installers');

export const INSTALLER = {
  InstallerUnknown: installer('Belay cannot tell which installer a node needs', ONCE_MENDED),
  InstallerNotPublished: installer('The stock installer is not published for this version', ONCE_MENDED),
  WrongInstallerFlavour: installer(
    "The installer does not suit the node's platform, board or Secure Boot, or would drop its schematic",
    ONCE_MENDED,
  ),
  ExtensionsWouldBeLost: installer("The installer would remove the node's extensions", ONCE_MENDED),
  InstallConfigInvalid: installer(
    "A `metal` node's `machine.install` is absent or names no disk, which the installer refuses",
    ONCE_MENDED,
  ),
  InstallerInDoubt: installer('The installer that was chosen may not match what the node runs'),
  SchematicChanges: installer('The upgrade gives nodes another schematic'),
  LegacyUpgrade: installer(
    "Belay uses the legacy upgrade call, because the lifecycle API would drop a node's kernel arguments",
  ),
  StagedUpgrade: installer(
    'Belay stages the upgrade, at the cost of one more boot, to avoid a fault of the running release',
  ),
};
