// Metadata that calls of `pi.*` record beside their results. It is stored in the journal, so a replayed call has it too.
import type { BuiltInContext } from "../../guest-types/built-in.js";
import type { TaskReceipt } from "../../platform/tasks/tasks.js";
import { listNames } from "../../platform/values/nearest-name.js";

export interface Fact {
  /** For the view of a read: the file's lines, if they were counted, and the size of a first line that is not whole. */
  lines?: { total?: number; hasMore: boolean; firstBytes?: number };
  /** For the view of a listing: it stopped at its limit, and there is more. */
  overLimit?: boolean;
  /** For the view of a listing that another extension made: that extension's reason for truncating it. */
  cutBecause?: string;
  /** The line that a read gave in place of an image. */
  image?: string;
  /** The name of a file, or of a command's output, that was read with bytes replaced. */
  lossy?: string;
  /** The name of a text file that was read with bytes replaced, and the encoding that it was not valid in. */
  undecodable?: { path: string; encoding: string };
  /** The real path of a file that was read in an encoding which the call named. */
  readAs?: { file: string; encoding: string };
  /** Files and folders that a search could not open. */
  unreadable?: string[];
  /** Files and folders that a search left out, because reading them needs approval. */
  withheld?: string[];
  /** A folder whose names `pi.ls` gave. */
  listed?: string;
  /** A command has ended, and one of its jobs could still print. */
  leftJob?: boolean;
  /** The limits of the sandbox that a command seems to have met. */
  advice?: string;
  task?: TaskReceipt;
}

export function remember(context: BuiltInContext, fact: Fact): void {
  context.remember(fact);
}

export function factsOfKind<Kind extends keyof Fact>(
  { remembered }: { remembered: readonly unknown[] },
  kind: Kind,
): NonNullable<Fact[Kind]>[] {
  return (remembered as Fact[]).flatMap((fact) => (fact[kind] === undefined ? [] : [fact[kind]])) as never;
}

const SKIPPED = {
  unreadable: "These could not be read, so they were not searched",
  withheld: "These may hold secrets, so they were not searched. To ask for approval, give one as the `path`",
};

/** A command's error has this advice, but a pipe may hide the failure, and a program may drop the error. */
export function sandboxCaveats(remembered: readonly unknown[], shown: string): string[] {
  const unseen = factsOfKind({ remembered }, "advice").filter((advice) => !shown.includes(advice));
  return [...new Set(unseen)].slice(0, 2).map((advice) => `If part of a command failed, this may be why. ${advice}`);
}

export function caveats(remembered: readonly unknown[]): string[] {
  const skipped = (["unreadable", "withheld"] as const).flatMap((kind) => {
    const paths = factsOfKind({ remembered }, kind).flat();
    const names = [...new Set(paths.map((path) => path.replace(/(?<=.)\/$/, "")))];
    return names.length > 0 ? `${SKIPPED[kind]}: ${listNames(names)}.` : [];
  });
  const undecodable = factsOfKind({ remembered }, "undecodable");
  if (!undecodable[0]) return skipped;
  const names = listNames([...new Set(undecodable.map(({ path }) => path))], 5);
  const advice = 'Pass `encoding`, such as "latin1", to pi.read.';
  return [...skipped, `Not valid ${undecodable[0].encoding}, so some bytes were read as U+FFFD: ${names}. ${advice}`];
}
