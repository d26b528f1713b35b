import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type ApprovalAnswer, type ApprovalRequest, CannotAsk } from "../model/approval.js";
import { labelledAnswers, printableRequest } from "../render/approval.js";
import { paintDiff } from "./card.js";

export async function askInPi(
  ctx: ExtensionContext,
  request: ApprovalRequest,
  signal: AbortSignal,
): Promise<ApprovalAnswer> {
  if (!ctx.hasUI) throw new CannotAsk(`Fabric's config says to ask, and Pi has no dialogs in ${ctx.mode} mode`);
  const { title, lines, diff = "" } = printableRequest(request);
  const shownDiff = ctx.mode === "tui" ? paintDiff(diff.trimEnd(), ctx.ui.theme) : diff.trimEnd();
  const question = [title, ...lines, ...(diff ? [shownDiff] : [])].join("\n");
  const answers = labelledAnswers(request);
  const labels = answers.map(({ label }) => label);
  const choice = await ctx.ui.select(question, labels, { signal, blockedKind: "permission" });
  return answers.find(({ label }) => label === choice)?.answer ?? "deny";
}
