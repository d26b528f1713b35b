import type { MessageRenderer, Theme, ToolDefinition } from "@earendil-works/pi-coding-agent";
import type { Component } from "@earendil-works/pi-tui";
import type { Kernel } from "../../guest-types/kernels.js";
import { TOOL_NAME } from "../../guest-types/tool-name.js";
import { escapeControls } from "../../platform/terminal.js";
import { oneLine } from "../../platform/values/clip.js";
import { type ToolResult, textOf } from "../../providers/extensions/tool-result.js";
import { duration } from "../render/runs.js";
import type { PiHost } from "./pi-host.js";
import { type Details, mostRelevant, type TracedCall } from "./trace.js";
import { mostUrgent, type TracedWorkflow } from "./workflow-trace.js";

export const LATE_RESULT = "fabric-result";
export const MAIL = "fabric-mail";
export const PEER_NOTICE = "fabric-peers";

const COMPACT_CALLS = 6;
const COMPACT_LINES = 4;
const PREVIEW_CHARS = 240;
const DIFF_HEADER = /^(?:--- |\+\+\+ |@@)/;
const DIFF_COLORS = { "+": "toolDiffAdded", "-": "toolDiffRemoved" } as const;

const MARKS = {
  running: ["accent", "…"],
  succeeded: ["success", "✓"],
  failed: ["error", "✗"],
  denied: ["error", "⊘"],
  cancelled: ["warning", "−"],
  indeterminate: ["warning", "?"],
} as const;

const ITEM_MARKS = {
  pending: ["dim", "·"],
  running: MARKS.running,
  completed: MARKS.succeeded,
  failed: MARKS.failed,
  blocked: MARKS.denied,
  stopped: MARKS.cancelled,
} as const;

function printable(text: string): string {
  return escapeControls(text.replaceAll("\r\n", "\n")).replaceAll("\t", "  ").trimEnd();
}

export function paintDiff(diff: string, theme: Theme): string {
  const color = (line: string) =>
    DIFF_HEADER.test(line) ? "muted" : (DIFF_COLORS[line.charAt(0) as "+" | "-"] ?? "toolDiffContext");
  return diff.replace(/.+/g, (line) => theme.fg(color(line), line));
}

/** Compact lines are cut at the edge, and expanded ones wrap. */
function block({ tui }: PiHost, lines: string[], expanded: boolean): Component {
  if (expanded) return new tui.Text(lines.join("\n"), 0, 0);
  return { render: (width) => lines.map((line) => tui.truncateToWidth(line, width, "…")), invalidate() {} };
}

function callLine(call: TracedCall, theme: Theme): string {
  const [color, mark] = MARKS[call.outcome];
  const took = call.replayed ? "replayed" : duration(call.durationMs);
  const errorText = call.error ? theme.fg("error", printable(oneLine(call.error.message, PREVIEW_CHARS))) : "";
  return [
    `${call.parent === undefined ? "" : "  "}${theme.fg(color, mark)}`,
    theme.fg("accent", printable(call.ref)),
    printable(call.summary),
    call.outcome !== "running" && theme.fg("dim", took),
    errorText || (call.progress && theme.fg("muted", printable(call.progress))),
  ]
    .filter(Boolean)
    .join(" ");
}

function workflowLines(workflow: TracedWorkflow, expanded: boolean, theme: Theme): string[] {
  const { title, phases, items, itemCount, events } = workflow;
  const shown = expanded ? items : mostUrgent(items, COMPACT_CALLS);
  const itemLines = (index: number): string[] =>
    shown
      .filter(({ phase }) => phase === index)
      .map(({ status, text }) => `  ${theme.fg(ITEM_MARKS[status][0], ITEM_MARKS[status][1])} ${printable(text)}`);
  return [
    ...(title ? [theme.bold(printable(title))] : []),
    ...itemLines(-1),
    ...phases.flatMap(({ text, isCurrent, completed, total }, index) => [
      theme.fg(isCurrent ? "accent" : "muted", printable(text) + (total > 0 ? ` (${completed}/${total})` : "")),
      ...itemLines(index),
    ]),
    ...(itemCount > shown.length ? [theme.fg("muted", `… ${itemCount - shown.length} other items`)] : []),
    ...(expanded ? events : events.slice(-1)).map((text) => theme.fg("muted", printable(text))),
  ];
}

function outputLines({ output }: TracedCall, expanded: boolean, theme: Theme): string[] {
  const lines = output ? printable(output).split("\n") : [];
  return (expanded ? lines : lines.slice(-COMPACT_LINES)).map((line) => `  ${theme.fg("toolOutput", line)}`);
}

function textLines({ agent }: PiHost, text: string, expanded: boolean, theme: Theme): string[] {
  const all = text === "" ? [] : printable(text).split("\n");
  const shown = (expanded ? all : all.slice(0, COMPACT_LINES)).map((line) => theme.fg("toolOutput", line));
  const more = all.length - shown.length;
  if (more === 0) return shown;
  return [...shown, `${theme.fg("muted", `… ${more} more lines,`)} ${agent.keyHint("app.tools.expand", "to expand")}`];
}

function resultLines(host: PiHost, text: string, details: Partial<Details>, expanded: boolean, theme: Theme): string[] {
  const { calls = [], callCount = 0, logs = [], logCount = 0, diff, runId, status } = details;
  const shown = expanded ? calls : mostRelevant(calls, COMPACT_CALLS);
  const others = callCount > shown.length ? [theme.fg("muted", `… ${callCount - shown.length} other calls`)] : [];
  const callLines = [
    ...others,
    ...shown.flatMap((call) => [callLine(call, theme), ...outputLines(call, expanded, theme)]),
  ];
  const progress = details.workflow ? workflowLines(details.workflow, expanded, theme) : [];
  if (!expanded) return [...progress, ...callLines, ...textLines(host, text, false, theme)];
  const section = (title: string, lines: string[]): string[] =>
    lines.length > 0 ? ["", theme.bold(theme.fg("muted", title)), ...lines] : [];
  return [
    ...section("Workflow", progress),
    ...section("Calls", callLines),
    ...section("Changes", diff ? [paintDiff(printable(diff), theme)] : []),
    ...section(
      logCount > logs.length ? `Last logs of ${logCount}` : "Logs",
      textLines(host, logs.join("\n"), true, theme),
    ),
    ...section("Result", textLines(host, text, true, theme)),
    ...(runId ? ["", theme.fg("dim", `run ${runId}, ${status}`)] : []),
  ];
}

/** `currentKernel` gives the language of a program that has no result yet. */
export function cardRenderers(
  host: PiHost,
  currentKernel: () => Kernel | undefined,
): Pick<ToolDefinition, "renderCall" | "renderResult"> {
  return {
    // The arguments are as the model sent them, and may be half streamed.
    renderCall(args, theme, { expanded, state }) {
      const { code, payloads, background, resume } = Object(args);
      const source = [code]
        .flat()
        .filter((part) => typeof part === "string")
        .join("\n");
      const keys = typeof payloads === "object" ? Object.keys(payloads ?? {}).map((key) => `π.${key}`) : [];
      const tags = [background === true && "background", resume && `resumes ${resume}`, ...(expanded ? keys : [])];
      const title = [
        theme.fg("toolTitle", theme.bold(TOOL_NAME)),
        ...tags.filter(Boolean).map((tag) => theme.fg("accent", printable(oneLine(tag, 60)))),
      ].join(" ");
      if (!expanded)
        return block(host, [`${title} ${theme.fg("dim", printable(oneLine(source, PREVIEW_CHARS)))}`], false);
      // Pi calls `renderResult` after this, and only the result knows the language of an earlier run.
      let listing: Component | undefined;
      const highlighted = () =>
        host.agent.highlightCode(printable(source), state?.kernel ?? currentKernel() ?? "typescript");
      return {
        render(width) {
          listing ??= block(host, [title, ...highlighted()], true);
          return listing.render(width);
        },
        invalidate: () => listing?.invalidate(),
      };
    },
    renderResult(result, { expanded, isPartial }, theme, context) {
      const details: Details = Object(result.details);
      if (context?.state && details.runId && !isPartial) context.state.kernel = details.kernel ?? "typescript";
      return block(host, resultLines(host, textOf(result), details, expanded, theme), expanded);
    },
  };
}

export function lateResultRenderer(host: PiHost): MessageRenderer {
  return ({ content }, { expanded }, theme) => {
    const text = typeof content === "string" ? content : textOf({ content } as ToolResult);
    const box = new host.tui.Box(1, 1, (line) => theme.bg("customMessageBg", line));
    box.addChild(block(host, textLines(host, text, expanded, theme), expanded));
    return box;
  };
}
