// A workflow's progress as plain text. Whoever shows it escapes it.
import { oneLine } from "../../platform/values/clip.js";
import type { WorkflowItem, WorkflowUpdate } from "../../platform/workflow/updates.js";

const PART_CHARS = 150;

function joined(...parts: (string | false | undefined)[]): string {
  return parts.flatMap((part) => (part ? oneLine(part, PART_CHARS) : [])).join(" · ");
}

export function itemLine({ label, status, completed, total, detail }: WorkflowItem): string {
  const count = total === undefined ? completed?.toString() : `${completed ?? 0}/${total}`;
  return joined(label, status, count, detail);
}

export function updateLine(update: WorkflowUpdate): string {
  if (update.kind === "item") return itemLine(update);
  if (update.kind === "event") return joined(update.level !== "info" && update.level, update.message);
  const title = joined(update.name, update.description);
  return update.kind === "phase" ? `Phase ${update.index + 1}: ${title}` : title;
}
