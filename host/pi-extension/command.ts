// `/fabric`: the workspace's runs and the project's agents, and what a person can do about them.
import type { ExtensionAPI, ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { FabricError } from "../../guest-types/errors.js";
import type { RunSummary } from "../../guest-types/run-control.js";
import { columns, escapeControls } from "../../platform/terminal.js";
import { clip } from "../../platform/values/clip.js";
import { Home } from "../config/home.js";
import { removeRules, rulesOfProject } from "../config/saved-rules.js";
import { setTrust } from "../config/trust.js";
import { participantRows } from "../render/participants.js";
import { summaryRow, undoText } from "../render/runs.js";
import { trustComponents } from "../wiring/components/trust.js";
import type { Fabric } from "../wiring/fabric-types.js";
import { participantLog } from "../wiring/participant-log.js";
import { stoppedChildrenText, stopText, stopWithChildren } from "../wiring/stop-run.js";
import { openLiveView } from "./live-view.js";
import { notify } from "./pi-host.js";

const PICKER_BRIEF_CHARS = 40;
const LOG_LINES = 40;
const VERBS = ["list", "stop", "undo", "log", "ui", "trust", "approvals", "prewalk"];
const USAGE =
  "Use /fabric, /fabric list, /fabric stop [ID], /fabric undo [ID], /fabric log ID, /fabric ui, /fabric trust, /fabric approvals or /fabric prewalk [TASK].";

export async function completions(fabric: Fabric, prefix: string): Promise<{ value: string; label: string }[]> {
  const verb = /^(stop|undo) /.exec(prefix)?.[1];
  const runs = verb ? (await fabric.runs.list()).filter((run) => verbFor(run) === verb) : [];
  const items = verb
    ? runs.map((run) => ({ value: `${verb} ${run.id}`, label: run.id, description: summaryRow(run).at(-1) }))
    : VERBS.map((value) => ({ value, label: value }));
  return items.filter(({ value }) => value.startsWith(prefix) && value !== prefix);
}

function verbFor({ status, undone }: RunSummary): string | undefined {
  if (status === "running") return "stop";
  return undone ? undefined : "undo";
}

/** Without an id, this stops the only active run, or the session's child agents if no run is active. */
async function stop(fabric: Fabric, id: string | undefined): Promise<string> {
  if (id !== undefined) return stopText(await stopWithChildren(fabric, id));
  const [run, other] = (await fabric.runs.list(200)).filter(({ status }) => status === "running");
  if (other) throw new FabricError("usage", "Several runs are going. Name one, or pick it in /fabric.");
  if (run) return stop(fabric, run.id);
  if (fabric.children.active === 0) throw new FabricError("usage", "No run is going.");
  return stoppedChildrenText(await fabric.children.stop());
}

/** Gives the command that the user picked, if any. */
async function list(fabric: Fabric, ctx: ExtensionCommandContext, showsPicker: boolean): Promise<string | undefined> {
  const runs = await fabric.runs.list();
  const { participant } = fabric;
  const others = (await participant.members()).filter(({ id, local }) => !(local && id === participant.id));
  const agents = participantRows(others);
  const table = [columns(runs.map(summaryRow)), columns(agents.map(([, row]) => row))].filter(Boolean).join("\n\n");
  if (!showsPicker || !table) return void notify(ctx, table || "This workspace has no runs yet.", "info");
  // The picker's rows must fit in 80 columns.
  const rows = columns(
    runs.map(summaryRow).map(([id = "", status = "", , , brief = ""]) => [id, status, clip(brief, PICKER_BRIEF_CHARS)]),
  ).split("\n");
  const agentRows = columns(agents.map(([, row]) => row.slice(0, -1))).split("\n");
  const title = agents.length > 0 ? "Fabric's agents and runs" : "Fabric's runs";
  const picked = (await ctx.ui.select(title, [...agentRows, ...rows].filter(Boolean))) ?? "";
  const [agent] = agents[agentRows.indexOf(picked)] ?? [];
  if (agent) return `log ${agent.label ?? agent.id}`;
  const run = runs[rows.indexOf(picked)];
  if (!run) return undefined;
  const verb = verbFor(run);
  if (!verb) return void notify(ctx, `Run ${run.id} is undone already.`, "info");
  const question = `${verb === "stop" ? "Stop" : "Undo"} run ${run.id}?`;
  return (await ctx.ui.confirm(question, summaryRow(run).at(-1) as string)) ? `${verb} ${run.id}` : undefined;
}

async function trust(fabric: Fabric, ctx: ExtensionCommandContext): Promise<void> {
  const warning = "Its Fabric settings, as they are now, may then lift approvals and run code outside the sandbox.";
  if (ctx.hasUI && !(await ctx.ui.confirm("Trust this project?", warning))) return;
  const home = new Home({ cwd: fabric.cwd });
  const files = await setTrust(home, true);
  const lead = files.length > 0 ? `Trusted ${files.join(", ")}.` : "Trusted this project.";
  notify(ctx, escapeControls([lead, ...(await trustComponents(home))].join("\n")), "info");
}

async function approvals(fabric: Fabric, ctx: ExtensionCommandContext): Promise<void> {
  const home = new Home({ cwd: fabric.cwd });
  const rules = rulesOfProject(home);
  const rows = rules.map(({ pattern, mode }) => escapeControls(`${pattern}: ${mode}`));
  if (!ctx.hasUI || rules.length === 0)
    return notify(ctx, rows.join("\n") || "This project has no saved rules.", "info");
  const rule = rules[rows.indexOf((await ctx.ui.select("Remove a saved rule", rows)) ?? "")];
  if (!rule) return;
  await removeRules(home, [rule]).finally(() => home.close());
  notify(ctx, `Removed ${escapeControls(rule.pattern)}.`, "info");
}

export async function runCommand(
  pi: ExtensionAPI,
  fabric: Fabric,
  line: string,
  ctx: ExtensionCommandContext,
): Promise<void> {
  const [verb, id, ...rest] = line.split(/\s+/).filter(Boolean);
  if (rest.length > 0 || (verb && !VERBS.includes(verb))) throw new FabricError("usage", USAGE);
  if (verb === "trust") return trust(fabric, ctx);
  if (verb === "approvals") return approvals(fabric, ctx);
  // A notification stays out of the session, so the model never has the token.
  if (verb === "ui") return notify(ctx, `The live view is at ${await openLiveView(fabric.cwd)}`, "info");
  if (verb === "log") {
    if (id === undefined) throw new FabricError("usage", "Name an agent, or pick it in /fabric.");
    return notify(ctx, (await participantLog(fabric, id)).split("\n").slice(-LOG_LINES).join("\n"), "info");
  }
  if (verb === "stop") return notifyUserAndModel(pi, "stop", await stop(fabric, id), ctx);
  if (verb === "undo") return notifyUserAndModel(pi, "undo", undoText(await fabric.undo(id), fabric.cwd), ctx);
  const picked = await list(fabric, ctx, ctx.hasUI && verb === undefined);
  if (picked) await runCommand(pi, fabric, picked, ctx);
}

/** The model is told too, or it would rely on changes that were undone, or wait for a result that never comes. */
function notifyUserAndModel(pi: ExtensionAPI, verb: string, report: string, ctx: ExtensionCommandContext): void {
  notify(ctx, report, "info");
  const content = `The user ran /fabric ${verb}. ${report}`;
  pi.sendMessage({ customType: "fabric-command", content, display: false }, { triggerTurn: false });
}
