// Veda (veda-ts) runs another agent's command once, and prints one JSON document at the end.
import { tryOr } from "../../../platform/try-or.js";
import type { Conversation, Launch } from "../model/runner.js";
import { explicitLevel } from "../model/thinking.js";
import type { VedaSettings } from "../settings.js";

/** Veda refuses to start without a prompt among its arguments, and appends stdin to that. */
const PREAMBLE = "Do the task below.";

interface VedaResult {
  text?: string;
  sessionId?: string;
  usage?: { inputTokens?: number; outputTokens?: number; cachedTokens?: number; costUsd?: number };
  error?: string;
  design?: { ok: boolean; errors?: string[] };
  worker?: { ok: boolean; reason?: string; detail?: string };
}

/** Without a list, the persona decides. */
function toolArguments(tools: string[] | undefined): string[] {
  if (!tools) return [];
  if (tools.length === 0) return ["--no-tools"];
  const names = new Set(tools.map((name) => (name === "find" || name === "ls" ? "glob" : name)));
  // In a read-only sandbox Veda drops these two, and gives `read` if no tool is left.
  const sandbox = names.has("write") || names.has("edit") ? ["--sandbox", "workspace-write"] : [];
  return ["--tools", [...names].join(), ...sandbox];
}

function failureOf({ error, design, worker }: VedaResult): string | undefined {
  if (design?.ok === false) return `Veda refused its design: ${design.errors?.join("; ")}`;
  if (worker?.ok === false) return `Veda refused its report: ${worker.detail ?? worker.reason}`;
  return error;
}

export function startVeda(launch: Launch, settings: VedaSettings): Conversation {
  const model = (launch.model ?? settings.model).replace(/^veda\//, "") || undefined;
  const thinking = explicitLevel(launch, "minimal");
  launch.learned({ model, thinking });
  const args = [
    ...["-b", settings.backend, "-p", launch.persona ?? settings.persona],
    ...(model ? ["-m", model] : []),
    ...(thinking ? ["-r", thinking] : []),
    ...toolArguments(launch.tools),
    ...["--json", "--no-sel", "-S", `fabric-${launch.id}`, "--no-notify"],
    PREAMBLE,
  ];
  return {
    async ask(task) {
      const prompt = `<system_instructions>\n${launch.systemPrompt}\n</system_instructions>\n\n${task}`;
      const { stdout, failure } = await launch.runOnce(args, prompt);
      const result: VedaResult | undefined = tryOr(() => JSON.parse(stdout), undefined);
      if (!result) throw new Error(failure ?? "Veda printed no JSON result.");
      const { text = "", sessionId, usage = {} } = result;
      const { inputTokens: input, outputTokens: output, cachedTokens: cacheRead, costUsd: cost } = usage;
      launch.spent({ input, output, cacheRead, cost });
      launch.learned({ runnerSessionId: sessionId });
      launch.said(text);
      const problem = failureOf(result) ?? failure;
      if (problem) throw new Error(problem);
      // With the backend `pi`, an empty text is the only sign of a model's error.
      if (text === "") throw new Error(`Veda gave no answer. Check the model and login of "${settings.backend}".`);
      return text;
    },
  };
}
