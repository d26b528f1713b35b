import type { Command } from "commander";
import type { Receipt, StopOutcome } from "../../guest-types/mesh/participant.js";
import { columns, escapeControls } from "../../platform/terminal.js";
import type { AgentReport } from "../../providers/agents/model/report.js";
import { PARTICIPANT_COLUMNS, participantRows, receiptText } from "../render/participants.js";
import type { Fabric } from "../wiring/fabric-types.js";
import { participantLog } from "../wiring/participant-log.js";
import { printReport } from "./agents.js";
import { type FabricFlags, fabricOptions, listByDefault, withFabric, withJson, withWorkspace } from "./options.js";
import { readWords } from "./program-source.js";
import { EXIT, printErr, printJson, printOut } from "./terminal.js";

/** Running one of these commands approves its call. */
function withPeers(flags: FabricFlags, work: (fabric: Fabric, signal: AbortSignal) => Promise<void>): Promise<void> {
  return withFabric(
    fabricOptions({ ...flags, allow: ["agents.steer", "agents.followUp", "agents.stop"] }),
    (fabric, signal) => {
      fabric.participant.update({ name: "command line" });
      return work(fabric, signal);
    },
  );
}

function listCommand(flags: FabricFlags): Promise<void> {
  return withPeers(flags, async ({ participant }) => {
    const members = (await participant.members()).filter(({ local }) => !local);
    if (flags.json) printJson(members);
    else if (members.length === 0) printErr("No agent is at work in this project.");
    else printOut(columns([PARTICIPANT_COLUMNS, ...participantRows(members).map(([, row]) => row)]));
  });
}

async function sendCommand(
  id: string,
  words: string[],
  flags: FabricFlags & { followUp?: true; wake?: true },
): Promise<void> {
  const message = await readWords(words, "message");
  await withPeers(flags, async (fabric, signal) => {
    // A follow-up to a child that has ended would start it again, in this short-lived process.
    const args = { id: (await fabric.participant.find(id)).id, message, triggerTurn: flags.wake };
    const receipt = (await fabric.call(flags.followUp ? "agents.followUp" : "agents.steer", args, {
      signal,
    })) as Receipt;
    if (flags.json) printJson(receipt);
    else printOut(receiptText(receipt));
  });
}

function stopCommand(id: string, flags: FabricFlags): Promise<void> {
  return withPeers(flags, async (fabric, signal) => {
    const result = (await fabric.call("agents.stop", { id }, { signal })) as Partial<StopOutcome>;
    const isUnconfirmed = result.outcome === "unconfirmed";
    process.exitCode = isUnconfirmed ? EXIT.other : EXIT.completed;
    if (flags.json) printJson(result);
    else printOut(isUnconfirmed ? `It has not confirmed the stop (${result.detail}).` : "It has ended.");
  });
}

function waitCommand(id: string, flags: FabricFlags): Promise<void> {
  return withPeers(flags, async (fabric, signal) =>
    printReport((await fabric.call("agents.wait", { id }, { signal })) as AgentReport, flags),
  );
}

function logCommand(id: string, flags: FabricFlags): Promise<void> {
  return withPeers(flags, async (fabric) => printOut(escapeControls(await participantLog(fabric, id))));
}

export function addPeerCommands(peers: Command): void {
  withJson(listByDefault(peers)).description("list who is at work in this project (the default)").action(listCommand);
  withJson(peers.command("send <id> <message...>"))
    .description("send a participant a message, or - for stdin")
    .option("--follow-up", "let it finish its work first")
    .option("--wake", "start a turn if it is idle")
    .action(sendCommand);
  withJson(peers.command("wait <id>")).description("wait for a child, and print its answer").action(waitCommand);
  withJson(peers.command("stop <id>"))
    .description("stop a child, an actor, a resident host or a provider's work")
    .action(stopCommand);
  withWorkspace(peers.command("log <id>"))
    .description("show a child's or an actor's log, or a session's mail")
    .action(logCommand);
}
