import type { Kernel } from "../../../guest-types/kernels.js";
import { spell } from "../../../platform/declarations/wording.js";
import type { Tasks } from "../../../platform/tasks/tasks.js";
import { listNames } from "../../../platform/values/nearest-name.js";
import { factsOfKind, remember } from "../facts.js";
import { launch, type ShellCall } from "./launch.js";

/** Resolves once the command has started. From then on it belongs to `tasks`, not to the call. */
export async function startInBackground(call: ShellCall, tasks: Tasks): Promise<object> {
  const { shell, args, context } = call;
  const { command, cwd, description } = args;
  const { info, receipt } = await tasks.start(
    { tool: shell.name, command, cwd, description },
    context,
    (task, onStart) =>
      launch(call, {
        signal: task.signal,
        output: task,
        tail: (bytes) => task.log.tail(bytes),
        isBackground: true,
        onStart,
      }),
  );
  remember(context, { task: receipt });
  return { ok: true, output: "", details: { taskId: info.id, pid: info.pid, logPath: info.logPath, running: true } };
}

/** Tells the reader of a run about the processes that it has left running. */
export function backgroundCaveats(remembered: readonly unknown[], tasks: Tasks, kernel: Kernel): string[] {
  const running = factsOfKind({ remembered }, "task").flatMap(({ id }) => (tasks.get(id)?.isRunning ? id : []));
  const notes = [
    running.length > 0 && `Running in the background: ${listNames(running)}. A task's end is reported; see tasks.*.`,
    factsOfKind({ remembered }, "leftJob").length > 0 &&
      spell(
        kernel,
        "A command left a job running, whose later output is dropped. To follow it, use `background: true` in place of `&`.",
      ),
  ];
  return notes.filter((note) => note !== false);
}
