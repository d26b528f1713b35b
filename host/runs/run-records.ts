import { atOnce } from "../../platform/scheduler/steps.js";
import { writerOf } from "../journal/backlog.js";
import type { History } from "../journal/history.js";
import type { RunRecords } from "./disclosures.js";

/** The runs in the journal, and those of this process that are not written yet. */
export function runRecords(history: History): RunRecords {
  return {
    *find(id) {
      const writer = writerOf(id);
      if (writer) return { id, workspace: writer.journal.home.workspace, calls: writer.run.calls };
      const run = history.find(id);
      return run && { id, workspace: run.workspace, calls: yield* history.readCalls(id) };
    },
    whole: (id, call) => (call.apart ? atOnce(history.whole(id, call)) : call),
  };
}
