import type { Inbox } from "../../platform/inbox.js";
import type { OutputFilter } from "../../platform/process/shell.js";
import { startInSlices } from "../../platform/scheduler/time-slices.js";
import type { TaskOrigin } from "../../platform/tasks/task.js";
import { Tasks } from "../../platform/tasks/tasks.js";
import type { History } from "../journal/history.js";
import type { Run } from "../model/run.js";
import type { Disclosures } from "../runs/disclosures.js";
import type { Executor } from "../runs/executor.js";

interface Dependencies {
  executor: Executor;
  history: History;
  disclosures: Disclosures;
  inbox: Inbox;
  filterOutput: OutputFilter;
}

function originOf(run: Run, rootInbox: Inbox): TaskOrigin {
  // A child agent has an inbox of its own, and a signal that aborts when it ends.
  const child: { id: string; signal?: AbortSignal; inbox?: Inbox } | undefined = run.principal;
  return {
    child,
    inbox: child?.inbox ?? rootInbox,
    ended: run.ended,
    announce: run.listener && ((result) => run.emit({ type: "task_result", runId: run.id, result })),
  };
}

export function createTasks({ executor, history, disclosures, inbox, filterOutput }: Dependencies): Tasks {
  return new Tasks({
    owners: history.journal.home.owners,
    workspace: history.journal.home.workspace,
    filterOutput,
    originOf(runId) {
      const run = executor.active.get(runId)?.run;
      return run && originOf(run, inbox);
    },
    async disclosuresOf(runId) {
      await history.refresh();
      return startInSlices(disclosures.ofRun(runId));
    },
  });
}
