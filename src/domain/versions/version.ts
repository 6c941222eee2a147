import semver from 'semver';

// Versions are strings, written `v1.13.9`, so that they cross Temporal's payloads as they are.

/** The canonical form of a full version, with or without its `v`. Build metadata is dropped. */
export function parseVersion(text: string): string | undefined {
  const version = semver.valid(text);
  return version === null ? undefined : `v${version}`;
}

/** The release that a version is, or was built from: `v1.13.5` for the custom build `v1.13.5-k7.2.0`. */
export function releaseOf(version: string): string {
  return /^v?\d+\.\d+\.\d+(-(alpha|beta|rc)\.\d+)?/.exec(version)?.[0] ?? version;
}

/** Negative when `a` is older than `b`. A pre-release is older than its release, and a custom build is as old. */
export function compareVersions(a: string, b: string): number {
  return semver.compare(releaseOf(a), releaseOf(b));
}

/** Whether a version is in a range such as `1.13.1 - 1.13.2` or `>=1.14`. A pre-release counts as its release. */
export function isWithin(version: string, range: string): boolean {
  return semver.satisfies(semver.coerce(version) ?? version, range);
}

export function majorOf(version: string): number {
  return semver.major(version);
}

/** 13 for `v1.13.9`. */
export function minorOf(version: string): number {
  return semver.minor(version);
}

export function patchOf(version: string): number {
  return semver.patch(version);
}

export function isPrerelease(version: string): boolean {
  return semver.prerelease(releaseOf(version)) !== null;
}

export function oldestOf(versions: Iterable<string>): string | undefined {
  return [...new Set(versions)].sort(compareVersions).at(0);
}

export function newestOf(versions: Iterable<string>): string | undefined {
  return [...new Set(versions)].sort(compareVersions).at(-1);
}

/** Whether a node installs through `LifecycleService`. The version that it runs decides, not the one it is given. */
export function hasLifecycleApi(runningTalos: string): boolean {
  return compareVersions(runningTalos, 'v1.13.0-alpha.2') > 0;
}
