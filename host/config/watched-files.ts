import { statSync } from "node:fs";
import { errorCode } from "../../guest-types/errors.js";
import { tryOr } from "../../platform/try-or.js";
import { readIfPresent } from "./layers.js";

/** File times are coarse, so a file that changed this recently can change again and keep its times. */
const SETTLE_MS = 2500;

interface Version {
  stamp: string;
  isSettled: boolean;
  bytes?: Buffer;
}

function versionOf(file: string): Version {
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats) return { stamp: "", isSettled: true };
    const { dev, ino, size, ctimeMs } = stats;
    return { stamp: `${dev}:${ino}:${size}:${ctimeMs}`, isSettled: Date.now() - ctimeMs > SETTLE_MS };
  } catch (error) {
    return { stamp: errorCode(error), isSettled: true };
  }
}

function hasContent(file: string, bytes: Buffer): boolean {
  return tryOr(() => readIfPresent(file)?.equals(bytes) === true, false);
}

/** Remembers the files that were read through it, absent ones included, and detects a change with one stat each. */
export class WatchedFiles {
  readonly #versions = new Map<string, Version>();

  readonly read = (file: string): Buffer | undefined => {
    const known = this.#versions.get(file);
    if (known) return known.bytes;
    // The stat comes first, so that a write during the read is detected later.
    const version = versionOf(file);
    this.#versions.set(file, version);
    version.bytes = version.stamp === "" ? undefined : readIfPresent(file);
    return version.bytes;
  };

  hasChanged(): boolean {
    for (const [file, known] of this.#versions) {
      const { stamp, isSettled } = versionOf(file);
      if (stamp !== known.stamp || (!known.isSettled && known.bytes && !hasContent(file, known.bytes))) return true;
      known.isSettled = isSettled;
    }
    return false;
  }
}
