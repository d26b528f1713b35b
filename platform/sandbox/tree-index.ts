// Finds the protected and secret names in a workspace, at any depth. A folder is listed again only if its stamp has
// changed, and on Linux its stamp is looked at only after inotify has reported something in it.
import { accessSync, constants, type FSWatcher, readFileSync, type Stats, statfsSync, watch } from "node:fs";
import { reliableStamp, stampOf } from "../fs/file-version.js";
import { entriesOf } from "../fs/folder-entries.js";
import { isProtectedName, secrecyOf } from "../fs/protected-names.js";
import { linkIdOf, tryLstat } from "../fs/stats.js";
import type { Steps } from "../scheduler/steps.js";
import { inSlices, yieldToIo } from "../scheduler/time-slices.js";
import { tryOr } from "../try-or.js";

/** The file systems that change only through this kernel: ext4, Btrfs, XFS, ZFS, F2FS, tmpfs and overlayfs. */
const LOCAL_FILE_SYSTEMS = [0xef53, 0x9123683e, 0x58465342, 0x2fc12fc1, 0xf2f52010, 0x01021994, 0x794c7630];

const inotifyLimit = (name: string): number =>
  tryOr(() => Number(readFileSync(`/proc/sys/fs/inotify/${name}`, "utf8")), 0);
/** Most of the user's watches are left to editors and dev servers. */
let spareWatches = inotifyLimit("max_user_watches") / 4;
/** Node does not report that the kernel's queue has overflowed, so after this many events some may have been lost. */
const MAX_TRUSTED_EVENTS = inotifyLimit("max_queued_events") / 2;
let eventCount = 0;

export interface Finding {
  path: string;
  /** A `secret` is so by its name, and may still be harmless by its content. */
  kind: "protected" | "secret" | "unlistable";
}

export function mayAccess(path: string, mode: number): boolean {
  return tryOr(() => accessSync(path, mode) === undefined, false);
}

class Folder {
  /** The findings in this folder and below it. */
  findings: Finding[] = [];
  #own: Finding[] = [];
  #children = new Map<string, Folder>();
  #id: string | undefined;
  #stamp: string | undefined;
  #watcher: FSWatcher | undefined;
  /** This folder, or one below it, may have changed. */
  #isStale = true;

  constructor(
    readonly path: string,
    private readonly parent?: Folder,
  ) {}

  *update(skipped: ReadonlySet<string>, distrustsEvents: boolean): Steps {
    if (!this.#isStale && !distrustsEvents) return;
    this.#isStale = false;
    const stats = tryLstat(this.path);
    if (!stats?.isDirectory() || skipped.has(this.path)) this.close();
    else if (stampOf(stats) !== this.#stamp) yield* this.#list(stats);
    if (!this.#watcher) this.#markStale();
    const children = [...this.#children.values()];
    for (const child of children) yield* child.update(skipped, distrustsEvents);
    this.findings = this.#own.concat(children.flatMap(({ findings }) => findings));
    yield;
  }

  close(): void {
    for (const child of this.#children.values()) child.close();
    this.#unwatch();
    [this.#own, this.#children, this.#stamp] = [[], new Map(), undefined];
  }

  #markStale(): void {
    for (let folder: Folder | undefined = this; folder && !folder.#isStale; folder = folder.parent)
      folder.#isStale = true;
  }

  #unwatch(): void {
    if (this.#watcher) spareWatches++;
    this.#watcher?.close();
    this.#watcher = undefined;
  }

  #watch(): void {
    this.#unwatch();
    if (spareWatches < 1 || !tryOr(() => LOCAL_FILE_SYSTEMS.includes(statfsSync(this.path).type), false)) return;
    const onEvent = (): void => {
      eventCount++;
      this.#markStale();
    };
    // Without a watch, as when the system has none left, the stamp is looked at every time.
    this.#watcher = tryOr(() => watch(this.path, { persistent: false }, onEvent).on("error", onEvent), undefined);
    if (this.#watcher) spareWatches--;
  }

  *#list(stats: Stats): Steps {
    // A watch follows its folder when that is moved, so those below a replaced folder are of no use.
    if (linkIdOf(stats) !== this.#id) this.close();
    [this.#id, this.#stamp] = [linkIdOf(stats), reliableStamp(stats)];
    this.#watch();
    // Below the top of .git, a name such as prod.env is a branch.
    const isGitFolder = this.path.endsWith("/.git");
    const earlier = this.#children;
    [this.#own, this.#children] = [[], new Map()];
    try {
      accessSync(this.path, constants.R_OK | constants.X_OK);
      for (const entry of yield* entriesOf(this.path)) {
        const { name } = entry;
        const path = `${this.path}/${name}`;
        if (isProtectedName(name)) this.#own.push({ path, kind: "protected" });
        if (!entry.isDirectory()) {
          if (secrecyOf(path) !== false) this.#own.push({ path, kind: "secret" });
        } else if (!isGitFolder) this.#children.set(name, earlier.get(name) ?? new Folder(path, this));
      }
    } catch {
      if (tryLstat(this.path)) this.#own.push({ path: this.path, kind: "unlistable" });
    }
    for (const [name, child] of earlier) if (!this.#children.has(name)) child.close();
  }
}

export class TreeIndex {
  readonly #root: Folder;
  #eventsSeen = eventCount;

  constructor(path: string) {
    this.#root = new Folder(path);
  }

  /** Calls must not overlap. The folders in `skipped` are not entered. */
  async findings(skipped: readonly string[]): Promise<Finding[]> {
    // The kernel has already queued the events of all earlier changes, and this delivers them.
    await yieldToIo();
    const distrustsEvents = eventCount - this.#eventsSeen > MAX_TRUSTED_EVENTS;
    this.#eventsSeen = eventCount;
    await inSlices(this.#root.update(new Set(skipped), distrustsEvents));
    return this.#root.findings;
  }

  close(): void {
    this.#root.close();
  }
}
