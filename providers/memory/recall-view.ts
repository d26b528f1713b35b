import type { ViewContext } from "../../guest-types/action.js";
import type { Kernel } from "../../guest-types/kernels.js";
import { spell } from "../../platform/declarations/wording.js";
import type { Gap, Hit, Recalled } from "./outputs.js";

function hitLines({ role, tool, timestamp, cwd, snippet, operationAddresses, follow }: Hit): string {
  const about = [timestamp.slice(0, 16), role, tool, cwd && `in ${cwd}`, ...(operationAddresses ?? [])].filter(Boolean);
  return `${about.join(" ")}: ${snippet.replace(/\s+/g, " ")}\n  ${follow.ref}(${JSON.stringify(follow.args)})`;
}

function gapLine({ reason, message, count, examples }: Gap, kernel: Kernel): string {
  const places = reason === "secret_files" ? ` Sessions and entry ids: ${examples.join(", ")}` : "";
  const files = reason === "unreadable" ? ` ${examples.join(" ")}` : "";
  return `Not searched (${count}): ${spell(kernel, message)}${places}${files}`;
}

/** Shows each hit with the full call that reads it, since the model's next program cannot refer to this result. */
export function recallView(recalled: Recalled, _: unknown, { kernel }: ViewContext): unknown {
  const { total, hits, next, coverage, error } = recalled;
  if (error) return { error };
  const { scope, sessions, entries, gaps } = coverage;
  return [
    `${hits.length} of ${total} hits in ${entries} entries of ${sessions} sessions (scope: ${scope}).`,
    ...hits.map(hitLines),
    ...gaps.map((gap) => gapLine(gap, kernel)),
    ...(next ? [`More: ${next.ref}(${JSON.stringify(next.args)})`] : []),
  ].join("\n");
}
