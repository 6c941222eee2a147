import semver from 'semver';

// Versions are strings, written `v1.13.9`, so that they cross Temporal's payloads as they are.

/** The canonical form of a full version, with or without its `v`. Build metadata is dropped. */
export function parseVersion(text: string): string | undefined {
  const version = semver.valid(text);
  return version === null ? undefined : `v${version}`;
}

/** Negative when `a` is older than `b`. A pre-release is older than its release. */
export function compareVersions(a: string, b: string): number {
  return semver.compare(a, b);
}

export function majorOf(version: string): number {
  return semver.major(version);
}

/** 13 for `v1.13.9`. */
export function minorOf(version: string): number {
  return semver.minor(version);
}

export function isPrerelease(version: string): boolean {
  return semver.prerelease(version) !== null;
}

export function oldestOf(versions: Iterable<string>): string | undefined {
  return [...new Set(versions)].sort(compareVersions).at(0);
}

export function newestOf(versions: Iterable<string>): string | undefined {
  return [...new Set(versions)].sort(compareVersions).at(-1);
}

/** Whether a node installs through `LifecycleService`. The version that it runs decides, not the one it is given. */
export function hasLifecycleApi(runningTalos: string): boolean {
  return semver.gt(runningTalos, '1.13.0-alpha.2');
}
