import type { Risk } from "../action.js";

/** Why a resource needs `approvals.outside`. */
export type OutsideKind =
  /** A path outside the workspace that is of none of the other kinds. */
  | "beyond"
  /** Another workspace's runs or memory. */
  | "other-workspace"
  | "fabric-home"
  /** A dot-file or dot-folder in the user's home, when the workspace holds that home. */
  | "dotfile"
  /** A write to a protected file, which could make the user's tools run commands. */
  | "authority"
  | "secret";

/**
 * Content that a call's result holds although the call's footprint does not name it, such as the result of an earlier
 * call. Showing it needs the approval that getting it would need now.
 */
export type Disclosure =
  | { kind: OutsideKind; resource: string }
  /** `runId` is the run in which an effect was approved. The Fabric that got that answer does not ask again. */
  | { kind: "result"; ref: string; risk: Risk; runId?: string };

export function distinct(disclosures: readonly Disclosure[]): Disclosure[] {
  return [...new Map(disclosures.map((one) => [JSON.stringify(one), one])).values()];
}

/** What a search below one folder must leave out. All paths are real and absolute. */
export interface SearchFilter {
  /** Folders that no search enters. */
  closed: string[];
  /** Files and folders that need an approval which the search lacks. Secret files are not listed, as finding them takes a walk. */
  unapproved: string[];
  /** Whether a file's content must be left out. */
  withholds(file: string): boolean;
  /** The opposite of `withholds`, for a file that has matched. It also records what the result then discloses. */
  admits(file: string): boolean;
}
