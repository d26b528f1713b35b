// Creates and sets up a child's worktree, after the child gets a slot and before its first message.
import { mkdir } from "node:fs/promises";
import { FabricError } from "../../../guest-types/errors.js";
import { runCommand } from "../../../platform/process/run-command.js";
import { bashShell } from "../../../platform/process/shell.js";
import { ShellOutput } from "../../../platform/process/shell-output.js";
import { inSlices } from "../../../platform/scheduler/time-slices.js";
import type { RunningChild, SharedResources } from "../lifecycle/interfaces.js";
import { gitWith, NO_REPOSITORY } from "./git.js";
import { addWorktree, removeWorktree } from "./worktree.js";

const SETUP_TAIL_CHARS = 2000;

/** Kills a process group as soon as the child's signal aborts. */
function supervise({ processes: { groups }, signal }: RunningChild, groupId: number): () => void {
  const kill = (): void => groups.kill(groupId);
  groups.add(groupId);
  signal.addEventListener("abort", kill);
  if (signal.aborted) kill();
  return () => {
    signal.removeEventListener("abort", kill);
    groups.release(groupId);
  };
}

async function runSetup(
  child: RunningChild,
  setup: string,
  cwd: string,
  { services, runners }: SharedResources,
): Promise<void> {
  const output = new ShellOutput(() => services.home.outputPath(child.runId));
  const argv = bashShell(services.shell ?? {}).argv(setup);
  const env = { ...runners.env, ...NO_REPOSITORY };
  const command = { argv, cwd, env, timeoutSeconds: undefined, signal: child.signal, output };
  const exit = await runCommand(command, child.processes.groups);
  const tail = (await inSlices(output.finish())).text.slice(-SETUP_TAIL_CHARS).toWellFormed();
  child.log(tail);
  if (exit === 0) return;
  const message = `The worktree's setup ended with ${exit}, so the child was not started.\n${tail}`;
  throw new FabricError("worktree_failed", message.trim());
}

/** A worktree whose setup fails holds nobody's work yet, so it is removed. */
export async function prepareWorktree(child: RunningChild, shared: SharedResources): Promise<void> {
  const { worktree, report } = child.record;
  if (!worktree || worktree.isReady) return;
  const git = gitWith(shared.runners.env);
  try {
    // A recorded path that is not ready is left from an interrupted attempt.
    if (report.worktree) await removeWorktree(git, worktree, true);
    report.worktree = worktree.path;
    child.save();
    await addWorktree(git, worktree, (groupId) => supervise(child, groupId));
    await mkdir(report.cwd, { recursive: true });
    if (worktree.setup.trim() !== "") await runSetup(child, worktree.setup, worktree.path, shared);
    // The record is saved first, since a ready worktree may hold work and must survive a crash.
    shared.store.save({ ...child.record, worktree: { ...worktree, isReady: true } });
    worktree.isReady = true;
  } catch (error) {
    await removeWorktree(git, worktree, true).then(
      () => (report.worktree = undefined),
      () => {},
    );
    throw error;
  }
}
