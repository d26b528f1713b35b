// The call that starts a task succeeds before the task has done anything. So whether a resumed run replays that call
// depends on what became of the task, and the task's changes count only from when the program sees its end.
import type { ResumedCall, ResumeRules, Verdict } from "../../guest-types/resume-rules.js";
import type { TaskReceipt, Tasks } from "./tasks.js";

const VERDICTS: Record<ReturnType<Tasks["statusOf"]>, Verdict> = {
  running: {},
  exited: {},
  failed: { stale: true },
  killed: { stale: true },
  timed_out: { stale: true },
  elsewhere: { outcome: "indeterminate" },
};

/** The rules for both the provider that starts tasks and the one that follows them. */
export function taskResumeRules(tasks: Tasks): ResumeRules {
  return {
    subject: () => undefined,
    async review(calls) {
      const verdicts = new Map<ResumedCall, Verdict>();
      const notes: string[] = [];
      for (const call of calls) {
        const receipt: TaskReceipt | undefined = call.facts?.map((fact) => Object(fact).task).find(Boolean);
        if (!receipt || call.outcome !== "succeeded") continue;
        const status = tasks.statusOf(receipt);
        verdicts.set(call, { ...VERDICTS[status], isDeferred: true });
        if (status === "elsewhere") notes.push(`Task ${receipt.id} is still running in another Fabric.`);
      }
      return { verdicts, gone: [], notes };
    },
    started: (value) => Object(value).details?.taskId ?? "",
    observes({ ref, result }) {
      const { task, id = task?.id, state = task?.status } = Object(result?.value);
      return ref.startsWith("tasks.") && (state === "exited" || state === "failed") ? [id] : [];
    },
  };
}
