#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { errorCode, errorMessage } from "../../guest-types/errors.js";
import { version } from "../version.js";
import { addAgentCommands } from "./agents.js";
import { checkCommand, typesCommand } from "./check.js";
import { DETACHED_COMMAND, serveDetached } from "./detach.js";
import { mcpCommand } from "./mcp.js";
import { memoryCommand, withMemoryFlags } from "./memory.js";
import { collect, withAuthority, withJson, withRecipes, withWorkspace } from "./options.js";
import { withSource } from "./program-source.js";
import { type RunFlags, runCommand, wholeNumber, withRunFlags } from "./run.js";
import { listCommand, showCommand, stopCommand, undoCommand, waitCommand } from "./runs.js";
import { EXIT, inert, tell } from "./terminal.js";
import { trustCommand } from "./trust.js";

const RUN_EXAMPLES = `
Examples:
  fabric-exec run -e 'return await pi.grep("TODO", ".")'
  fabric-exec run rename.ts --payload from=oldName --payload to=newName
  fabric-exec run --allow execute -e 'return (await pi.bash("git status --short")).output'

The result goes to stdout, and all else to stderr.
Exit status: 0 if the program completed, 1 for any other outcome, 2 for bad usage or config.`;

const program = new Command("fabric-exec")
  .description("Run type-checked TypeScript programs in a sandbox, with every effect approved, tracked and undoable.")
  .version(version)
  .showHelpAfterError("(--help lists the options)")
  .exitOverride();

withRunFlags(program.command("run").description("check a program and run it"))
  .option("--resume <id>", "go on from this run, without repeating its finished calls")
  .addHelpText("after", RUN_EXAMPLES)
  .action(runCommand);
withAuthority(withJson(withSource(program.command("check").description("check a program without running it")))).action(
  checkCommand,
);
withRecipes(withWorkspace(program.command("types").description("print the declarations of every action")))
  .option("--payload <key>", "also declare π.key; may be repeated", collect)
  .action(typesCommand);

const runs = program.command("runs").description("list, show, wait for, stop or resume runs");
withJson(runs.command("list", { isDefault: true }).description("list this workspace's runs, newest first"))
  .option("--limit <n>", "the most runs", wholeNumber, 20)
  .action(listCommand);
withJson(
  runs
    .command("show [id]")
    .description("show a run's code, calls, approvals, conflicts and diff (default: the last run)"),
).action(showCommand);
withJson(runs.command("wait <id>").description("wait for a run to end, and print its result"))
  .option("--timeout-ms <n>", "give up after this long", wholeNumber)
  .action(waitCommand);
withJson(runs.command("stop <id>").description("cancel a run")).action(stopCommand);
withRunFlags(
  runs.command("resume <id>").description("go on from a run, with its own code or with corrected code"),
).action((resume: string, file: string | undefined, flags: RunFlags) => runCommand(file, { ...flags, resume }));

withJson(
  program
    .command("undo [id]")
    .description("put back the files that a run changed (default: the last run that changed any)"),
).action(undoCommand);
withWorkspace(
  program.command("trust").description("let this project's settings, as they are now, widen what programs may do"),
)
  .option("--revoke", "withdraw the trust")
  .action(trustCommand);
withAuthority(
  withWorkspace(program.command("mcp").description("serve fabric_exec to an MCP client over stdio")),
).action(mcpCommand);
addAgentCommands(program.command("agents").description("list, check or run named agents"));
withMemoryFlags(program.command("memory").description("search past conversations and runs")).action(memoryCommand);
program.command(DETACHED_COMMAND, { hidden: true }).action(serveDetached);

// A reader such as `head` may leave early. The run still ends in order.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error) => {
    if (errorCode(error) !== "EPIPE") process.exitCode = EXIT.other;
  });
}

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : EXIT.usage;
  else {
    tell(`fabric-exec: ${inert(errorMessage(error))}`);
    process.exitCode = /^(?:usage|invalid_config)$/.test(errorCode(error)) ? EXIT.usage : EXIT.other;
  }
}
