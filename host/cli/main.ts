#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { errorCode, errorMessage } from "../../guest-types/errors.js";
import { escapeControls } from "../../platform/terminal.js";
import { hasLoadedModule } from "../../providers/components/module-provider.js";
import { version } from "../config/version.js";
import { RESIDENT_COMMAND } from "../wiring/resident.js";
import { addAgentCommands } from "./agents.js";
import { addApprovalCommands } from "./approvals.js";
import { checkCommand, typesCommand } from "./check.js";
import { DETACHED_COMMAND, serveDetached } from "./detach.js";
import { addLoginCommands } from "./mcp/login.js";
import { mcpCommand } from "./mcp/serve.js";
import { memoryCommand, withMemoryFlags } from "./memory.js";
import { collect, withExecFlags, withJson, withKernel, withRecipes, withTemporal, withWorkspace } from "./options.js";
import { addPeerCommands } from "./peers.js";
import { withSource } from "./program-source.js";
import { PRUNE_COMMAND, pruneCommand } from "./prune.js";
import { serveResident } from "./resident.js";
import { runCommand, withRunFlags } from "./run.js";
import { addRunCommands, undoCommand } from "./runs.js";
import { EXIT, printErr } from "./terminal.js";
import { trustCommand } from "./trust.js";
import { uiCommand, withUiFlags } from "./ui/command.js";
import { withWorkerFlags, workerCommand } from "./worker.js";

const RUN_EXAMPLES = `
Examples:
  fabric-exec run -e 'return await pi.grep("TODO", ".")'
  fabric-exec run rename.ts --payload from=oldName --payload to=newName
  fabric-exec run report.py
  fabric-exec run --allow execute -e 'return (await pi.bash("git status --short")).output'

The result goes to stdout, and all else to stderr.
Exit status: 0 if the program completed, 1 for any other outcome, 2 for bad usage or config.`;

const program = new Command("fabric-exec")
  .description(
    "Run checked TypeScript or Python programs in a sandbox, with every effect approved, tracked and undoable.",
  )
  .version(version)
  .showHelpAfterError("(--help lists the options)")
  .exitOverride();

withRunFlags(program.command("run").description("check a program and run it"))
  .option("--resume <id>", "go on from this run, without repeating its finished calls")
  .addHelpText("after", RUN_EXAMPLES)
  .action(runCommand);
withExecFlags(withJson(withSource(program.command("check").description("check a program without running it")))).action(
  checkCommand,
);
withKernel(withRecipes(withWorkspace(program.command("types").description("print the declarations of every action"))))
  .option("--payload <key>", "also declare π.key; may be repeated", collect)
  .action(typesCommand);

addRunCommands(program.command("runs").description("list, show, wait for, stop or resume runs"));
withTemporal(
  withJson(
    program
      .command("undo [id]")
      .description("put back the files that a run changed (default: the last run that changed any)"),
  ),
).action(undoCommand);
withWorkspace(
  program.command("trust").description("let this project's settings, as they are now, widen what programs may do"),
)
  .argument("[modules...]", "trust only the code of these components")
  .option("--revoke", "withdraw the trust")
  .action(trustCommand);
addApprovalCommands(program.command("approvals").description("list or remove the rules that were saved at a question"));
const mcp = program.command("mcp").description("serve fabric_exec to an MCP client over stdio, or sign in to a server");
addLoginCommands(withTemporal(withExecFlags(withWorkspace(mcp))).action(mcpCommand));
addAgentCommands(program.command("agents").description("list, check or run named agents"));
addPeerCommands(program.command("peers").description("list, message or stop the agents at work in this project"));
withUiFlags(program.command("ui").description("open a live view of this project's work in a browser")).action(
  uiCommand,
);
withMemoryFlags(program.command("memory").description("search past conversations and runs")).action(memoryCommand);
withWorkerFlags(program.command("worker").description("run background programs for a Temporal server")).action(
  workerCommand,
);
program.command(DETACHED_COMMAND, { hidden: true }).action(serveDetached);
program.command(RESIDENT_COMMAND, { hidden: true }).action(serveResident);
program.command(`${PRUNE_COMMAND} <job>`, { hidden: true }).action(pruneCommand);

// A reader such as `head` may leave early. The run still ends in order.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error) => {
    if (errorCode(error) === "EPIPE") return;
    process.exitCode = EXIT.other;
    if (stream === process.stdout) printErr(`fabric-exec: The result could not be written: ${errorMessage(error)}`);
  });
}

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : EXIT.usage;
  else {
    printErr(`fabric-exec: ${escapeControls(errorMessage(error))}`);
    process.exitCode = /^(?:usage|invalid_config)$/.test(errorCode(error)) ? EXIT.usage : EXIT.other;
  }
}

// What a component has left open must not keep the command from ending. An empty write waits for those before it.
if (hasLoadedModule) process.stdout.write("", () => process.stderr.write("", () => process.exit()));
