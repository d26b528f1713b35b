import { lstatSync } from "node:fs";
import { join, relative, sep } from "node:path";
import type { SearchFilter } from "../../../guest-types/files/disclosure.js";
import type { Glob } from "../../../platform/fs/glob/globs.js";
import { isAtOrBelow, realLocation } from "../../../platform/fs/paths.js";

/** Applies the gate's filter to one search. Paths are relative to the search's root. */
export class SearchBounds {
  /** The files and folders that are left out whole. */
  readonly excluded: ReadonlySet<string>;
  /** The paths that were skipped because they need approval. The set never depends on a file's matches, which it would leak. */
  readonly withheld = new Set<string>();
  readonly #admitted = new Map<string, boolean>();

  constructor(
    private readonly root: string,
    private readonly filter: SearchFilter,
    private readonly glob: Glob | undefined,
  ) {
    const { closed, unapproved } = filter;
    this.excluded = new Set([...closed, ...unapproved].map((path) => this.#fromRoot(path)));
    for (const path of unapproved) {
      const name = this.#fromRoot(path);
      const isFolder = lstatSync(path, { throwIfNoEntry: false })?.isDirectory();
      if (this.isChosen(name) || (isFolder && glob?.mayMatchIn(name.split("/")))) this.withheld.add(name);
    }
  }

  isChosen(file: string): boolean {
    const folders = file.split("/");
    const name = folders.pop() as string;
    return !this.glob || this.glob.matches(folders, name);
  }

  /** Whether a file's matches may appear in the result. */
  admits(file: string): boolean {
    const isAdmitted = this.#admitted.get(file) ?? (this.isChosen(file) && this.filter.admits(join(this.root, file)));
    this.#admitted.set(file, isAdmitted);
    return isAdmitted;
  }

  /** Adds a file to `withheld` if the filter withholds it. For a symlink, which no search follows, its target counts. */
  note(file: string): void {
    try {
      const real = realLocation(join(this.root, file));
      const name = this.#fromRoot(real);
      if (isAtOrBelow(real, this.root) && this.isChosen(name) && this.filter.withholds(real)) this.withheld.add(name);
    } catch {
      // A link that loops leads to no file.
    }
  }

  /** Restricts a glob so that it matches no excluded path. */
  narrowed(glob: Glob): Glob {
    if (this.excluded.size === 0) return glob;
    const isOpen = (names: readonly string[]): boolean => !this.excluded.has(names.join("/"));
    return {
      ...glob,
      matches: (folders, name, isFolder) => glob.matches(folders, name, isFolder) && isOpen([...folders, name]),
      mayMatchIn: (folders) => isOpen(folders) && glob.mayMatchIn(folders),
      mayNameFolderIn: (folders) => isOpen(folders) && glob.mayNameFolderIn(folders),
    };
  }

  #fromRoot(path: string): string {
    return relative(this.root, path).replaceAll(sep, "/");
  }
}
