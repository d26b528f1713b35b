// Logs and caches go on changing after a run. If they blocked its undo, a dev server would block every undo.
import { dirname, relative } from "node:path";
import { repositoryOf } from "../../../platform/fs/git-folders.js";
import { isAtOrBelow } from "../../../platform/fs/paths.js";
import type { ChangesByPath, UndoPlan } from "../undo-plan.js";

/** A database is damaged if it is restored without these files of its own. */
const DATABASE_PART = /-(?:wal|journal)$/;

/** The conflicts that an undo may leave as they are: files that Git ignores, and that only commands changed. */
export async function ignoredConflicts(
  { conflicts }: UndoPlan,
  paths: ChangesByPath,
  workspace: string,
): Promise<string[]> {
  const byCommands = conflicts.filter((path) => paths.get(path)?.every(({ isByCommand }) => isByCommand));
  if (byCommands.length === 0 || conflicts.some((path) => DATABASE_PART.test(path))) return [];
  const { ignoredPaths } = await import("../../../platform/snapshot/git.js");
  const tops = [...new Set(byCommands.map((path) => dirname(path)))].map((folder) => repositoryOf(folder) ?? "");
  const ignored: Set<string>[] = [];
  for (const folder of new Set(tops.map((top) => (isAtOrBelow(top, workspace) ? relative(workspace, top) : ""))))
    ignored.push(await ignoredPaths(workspace, folder).catch(() => new Set()));
  return byCommands.filter((path) => ignored.some((names) => names.has(relative(workspace, path))));
}
