// The latest output of a call in flight. It goes to the run's listener, and to a file for `runs.get` in any process.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { renameSync } from "../../platform/fs/rename.js";
import { escapeControls } from "../../platform/terminal.js";
import { plainText } from "../../platform/terminal-text.js";
import { tryOr } from "../../platform/try-or.js";
import { clip } from "../../platform/values/clip.js";
import { type Home, outputsFolder } from "../config/home.js";
import type { Call } from "../model/call.js";
import type { Run } from "../model/run.js";

const MAX_LINES = 20;
const LINE_CHARS = 300;

type Place = Pick<Home, "path" | "workspace">;

const withFile = new WeakSet<Call>();

/** The name is that of a run's saved output, so the same approvals guard the file, and a leftover is pruned. */
function pathOf(home: Place, runId: string, index: number, suffix = ""): string {
  return join(outputsFolder(home.path, home.workspace), `${runId}-live${index}${suffix}.txt`);
}

export function saveLiveOutput(home: Place, runId: string, index: number, output: string): void {
  const draft = pathOf(home, runId, index, `_${process.pid}`);
  mkdirSync(dirname(draft), { recursive: true, mode: 0o700 });
  writeFileSync(draft, output, { mode: 0o600 });
  renameSync(draft, pathOf(home, runId, index));
}

function save(call: Call<Run>, output: string): void {
  const { home, id } = call.run;
  if (!withFile.has(call)) call.onEnd(() => tryOr(() => rmSync(pathOf(home, id, call.index)), undefined));
  withFile.add(call);
  saveLiveOutput(home, id, call.index, output);
}

export function showOutput(call: Call<Run>, tail: string): void {
  const { run } = call;
  const lines = plainText(tail).trimEnd().split(/\r?\n/).slice(-MAX_LINES);
  const output = lines.map((line) => escapeControls(clip(line, LINE_CHARS))).join("\n");
  if (output === "" || call.outcome !== "running") return;
  const message = output.slice(output.lastIndexOf("\n") + 1);
  run.emit({ type: "call_progress", runId: run.id, call: call.record, message, output });
  // Only an effect is in the journal while it runs. A full disk must not fail it.
  if (call.isEffect) tryOr(() => save(call, output), undefined);
}

export function liveOutputOf(home: Place, runId: string, index: number): string | undefined {
  return tryOr(() => readFileSync(pathOf(home, runId, index), "utf8"), undefined);
}
