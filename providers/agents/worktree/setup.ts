// Creates and sets up a child's worktree, after the child gets a slot and before its first message.
import { mkdir } from "node:fs/promises";
import { FabricError } from "../../../guest-types/errors.js";
import type { Principal } from "../../../guest-types/principal.js";
import { onAbort } from "../../../platform/async.js";
import { WAY_OUT } from "../../../platform/sandbox/advice.js";
import type { AgentDependencies } from "../dependencies.js";
import type { RunningChild, SharedResources } from "../lifecycle/interfaces.js";
import { runBash } from "../tools/host-shell.js";
import { gitWith } from "./git.js";
import { addWorktree, removeWorktree } from "./worktree.js";

const SETUP_TAIL_CHARS = 2000;
const SETUP_WAY_OUT =
  "Leave that step to the child, or have the user set agents.worktree.setup and agents.worktree.unconfined.";

/** Kills a process group as soon as the child's signal aborts. */
function supervise({ processes: { groups }, signal }: RunningChild, groupId: number): () => void {
  groups.add(groupId);
  const stopListening = onAbort(signal, () => groups.kill(groupId));
  return () => {
    stopListening();
    groups.release(groupId);
  };
}

/** A setup is not the child's own command. It has the limits of the agent that asked for it, or none if config names it. */
function setupPrincipal(child: RunningChild, cwd: string, isConfigured: boolean): Principal {
  const { id, name, runId, env } = child;
  const requester = isConfigured ? undefined : child.parent;
  return {
    ...{ id, name, runId, env, cwd },
    conversation: {},
    scope: requester?.scope,
    isPreapproved: isConfigured,
    adopt: (groupId) => child.adopt(groupId),
    restrict: (call) => requester?.restrict(call) ?? {},
  };
}

async function runSetup(child: RunningChild, command: string, cwd: string, services: AgentDependencies): Promise<void> {
  const configured = services.config.agents.worktree;
  const isConfigured = command === configured.setup;
  const leavesSandbox = isConfigured && configured.unconfined && services.sandbox.isOn();
  if (leavesSandbox) child.log("The setup runs outside the sandbox, as agents.worktree.unconfined says.");
  const args = { command, unconfined: leavesSandbox || undefined };
  const { text, exitCode } = await runBash(args, setupPrincipal(child, cwd, isConfigured), services, child.signal);
  const tail = text.replace(WAY_OUT, SETUP_WAY_OUT).slice(-SETUP_TAIL_CHARS).toWellFormed();
  child.log(tail);
  if (exitCode === 0) return;
  const message = `The worktree's setup ended with ${exitCode}, so the child was not started.\n${tail}`;
  throw new FabricError("worktree_failed", message);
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
    if (worktree.setup.trim() !== "") await runSetup(child, worktree.setup, worktree.path, shared.services);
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
