import { readFileSync, readlinkSync } from "node:fs";
import { fileTypeOf } from "../../../platform/fs/stats.js";
import type { Steps } from "../../../platform/scheduler/steps.js";
import { inSlices } from "../../../platform/scheduler/time-slices.js";
import { jsonDigest } from "../../../platform/values/json-digest.js";
import type { History } from "../../journal/history.js";
import { patchOf } from "../../journal/remote/copied-run.js";
import { pathChangesOf, type Snapshot } from "../../recovery/path-changes.js";
import { MAX_DIFF_CHARS, type MergedChange, mergeChange, pathDiff } from "../../recovery/path-diff.js";
import { prepareUndo } from "../../recovery/undo.js";
import type { Restoration } from "../../recovery/undo-plan.js";
import { displayPath } from "../../runs/report.js";
import type { FileDiff, UndoPreview } from "./types.js";

type Sides = Pick<MergedChange, "path" | "before" | "after"> & { note?: string };

function* diffsOf(files: Iterable<Sides>, workspace: string, removal = "Removed."): Steps<FileDiff[]> {
  const diffs: FileDiff[] = [];
  let chars = 0;
  for (const file of files) {
    const path = displayPath(workspace, file.path);
    const { remark, diff = "", omission } = yield* pathDiff(path, file, chars < MAX_DIFF_CHARS);
    const isAddedOrRemoved = file.before?.content ? !file.after : !file.before && file.after?.content;
    const what = isAddedOrRemoved ? (file.after ? "A new file." : removal) : remark && `Was ${remark}.`;
    const note = [file.note, what, omission?.slice(1, -1)].filter(Boolean).join(" ");
    diffs.push({ path, diff, note: note || (diff ? undefined : "It is as it was.") });
    chars += diff.length;
    yield;
  }
  return diffs;
}

/** Git puts an unusual name in quotes, with C's escapes and each other byte in octal. */
function unquoted(name: string): string {
  if (!name.startsWith('"')) return name;
  const byteOf = (_: string, octal: string | undefined, char: string): string =>
    octal ? String.fromCharCode(Number.parseInt(octal, 8)) : ("\x07\b\t\n\v\f\r"["abtnvfr".indexOf(char)] ?? char);
  const bytes = Buffer.from(name.slice(1, -1)).toString("latin1");
  return Buffer.from(bytes.replace(/\\(?:([0-7]{3})|(.))/g, byteOf), "latin1").toString();
}

function* patchDiffs(patch: string): Steps<FileDiff[]> {
  const diffs: FileDiff[] = [];
  let chars = 0;
  for (const section of patch.split(/(?<=^|\n)diff --git /).filter(Boolean)) {
    const start = section.search(/(?<=\n)(?:--- |GIT binary patch)|$/);
    const [names = "", ...remarks] = section.slice(0, start).replace(/\n$/, "").split("\n");
    // Unless the file was renamed, its name is there twice: after "a/", and after "b/".
    const renamed = remarks.find((line) => line.startsWith("rename to "))?.slice("rename to ".length);
    const path = renamed ? unquoted(renamed) : unquoted(names.slice(0, (names.length - 1) / 2)).slice("a/".length);
    // A file whose type has changed is first removed, and then added.
    if (diffs.at(-1)?.path === path) diffs.pop();
    const isText = section.startsWith("--- ", start);
    const fits = isText && chars + section.length <= MAX_DIFF_CHARS;
    if (fits) chars += section.length;
    if (!fits && start < section.length) remarks.push(isText ? "too long to show" : "binary");
    const note = remarks.filter((line) => !line.startsWith("index ")).join(", ") || undefined;
    diffs.push({ path, diff: fits ? section.slice(start) : "", note });
    yield;
  }
  return diffs;
}

/** A move or a copy is named at its target. Of its content, only what it has replaced is shown. */
export function* runFileDiffs(history: History, id: string): Steps<FileDiff[]> {
  const { workspace } = history.require(id);
  const patch = patchOf(history.journal, id);
  if (patch) return yield* patchDiffs(patch.patch);
  const files = new Map<string, MergedChange>();
  const notes = new Map<string, string>();
  for (const change of yield* history.readChanges(id)) {
    const target = "kind" in change ? change.to : undefined;
    if ("kind" in change && target !== undefined)
      notes.set(target, `${change.kind === "move" ? "Moved" : "Copied"} from ${displayPath(workspace, change.path)}.`);
    for (const one of pathChangesOf(history, id, change)) {
      const isShown = !one.isImplicit && (target === undefined || (one.before && one.after));
      if (isShown) files.set(one.path, mergeChange(files.get(one.path), one));
    }
    yield;
  }
  const paths = [...new Set([...notes.keys(), ...files.keys()])].sort();
  return yield* diffsOf(
    paths.map((path) => ({ ...files.get(path), path, note: notes.get(path) })),
    workspace,
  );
}

function onDisk({ path, stats }: Restoration): Snapshot | undefined {
  const type = stats && fileTypeOf(stats);
  if (!stats || !type) return undefined;
  const target = type === "symlink" ? readlinkSync(path) : undefined;
  const { size, uid, gid } = stats;
  function* content(): Steps<Buffer> {
    yield;
    return readFileSync(path);
  }
  return {
    type,
    state: { type, mode: stats.mode & 0o7777, size, uid, gid, target },
    content: type === "file" ? content : undefined,
  };
}

export async function undoPreview(history: History, id: string): Promise<UndoPreview> {
  const { workspace } = history.require(id);
  const { files, report } = await prepareUndo(history, id);
  const movedBack = new Set(files.map(({ movedTo }) => movedTo));
  const sides = files.map((file): Sides => {
    const { path, wanted, movedTo } = file;
    if (movedTo && !file.stats) return { path, note: `Moves back from ${displayPath(workspace, movedTo)}.` };
    if (movedBack.has(path) && !wanted) return { path, note: "Moves back to where it was." };
    return { path, before: onDisk(file), after: wanted };
  });
  const diffs = await inSlices(diffsOf(sides, workspace, "Will be removed."));
  const { runs, irreversible, uncovered } = report;
  const shown = diffs.map((diff, at) => ({ ...diff, action: files[at]?.wanted ? "restore" : "remove" }) as const);
  const preview = { runs, irreversible, uncovered, files: shown };
  return { ...preview, digest: jsonDigest(preview) };
}
