import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { escapeControls } from "../../platform/terminal.js";
import type { ApprovalAnswer, ApprovalRequest } from "../model/approval.js";
import { describeChoice, describeRequest } from "../render/approval.js";
import { paintDiff } from "./card.js";

export async function askInPi(
  ctx: ExtensionContext,
  request: ApprovalRequest,
  signal: AbortSignal,
): Promise<ApprovalAnswer> {
  if (!ctx.hasUI) {
    throw new Error(`Fabric's config says to ask, and Pi has no dialogs in ${ctx.mode} mode`);
  }
  const { title, lines } = describeRequest(request);
  const diff = escapeControls(request.diff?.replaceAll("\r\n", "\n").trimEnd() ?? "");
  const shownDiff = ctx.mode === "tui" ? paintDiff(diff, ctx.ui.theme) : diff;
  const question = [...[title, ...lines].map(escapeControls), ...(diff ? [shownDiff] : [])].join("\n");
  const answers = new Map<string | undefined, ApprovalAnswer>([
    ["Allow once", "once"],
    ...request.choices.map((choice) => [`Allow ${describeChoice(choice)}`, choice.answer] as const),
    ["Deny", "deny"],
  ]);
  const choice = await ctx.ui.select(question, [...answers.keys()] as string[], { signal, blockedKind: "permission" });
  return answers.get(choice) ?? "deny";
}
