// A tmux or screen session that shows a child's log. The child is not in it, so it keeps the host's environment.

import { mkdtempSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { FabricError } from "../../../guest-types/errors.js";
import { captureOutput } from "../../../platform/process/capture-output.js";
import { findExecutable } from "../../../platform/process/find-executable.js";
import { escapeControls } from "../../../platform/terminal.js";
import { shellWord } from "../../../platform/values/shell-word.js";
import { Log } from "../lifecycle/log.js";
import type { AgentReport } from "../model/report.js";

const START_TIMEOUT_MS = 30_000;

/** The pane's program ends once its log is removed, or the host, whose pid is `$1`, has died. tmux leaves its socket behind. */
const FOLLOW = `trap 'kill $!; [ -z "$TMUX" ] || rm -f "\${TMUX%,*,*}"' EXIT
trap exit HUP INT TERM
tail -n 1000 -f log &
while [ -e log ] && kill -0 "$1"; do sleep 1; done`;

/** Each pane has a server of its own without the user's configuration, which could keep a dead pane open. */
const MULTIPLEXERS = {
  tmux: {
    socketVariable: "TMUX_TMPDIR",
    start: (name: string) => ["-L", name, "-f", "/dev/null", "new-session", "-d", "-s", name],
    attach: (name: string) => `tmux -L ${name} attach`,
  },
  screen: {
    socketVariable: "SCREENDIR",
    start: (name: string) => ["-c", "/dev/null", "-U", "-dmS", name],
    attach: (name: string) => `screen -x ${name}`,
  },
};

export interface Pane {
  readonly address: Pick<AgentReport, "sessionId" | "attachCommand">;
  write(text: string): void;
  close(): void;
}

/** `folder` is the child's. The pane follows a copy of the log there, in which control characters are escaped. */
export async function openPane(
  transport: keyof typeof MULTIPLEXERS,
  { id, name }: AgentReport,
  folder: string,
  env: NodeJS.ProcessEnv,
): Promise<Pane> {
  const program = findExecutable(transport, env);
  if (!program) {
    throw new FabricError(
      "unsupported",
      `\`transport: "${transport}"\` needs \`${transport}\`, which is not on PATH.`,
      {
        hint: "Leave `transport` out. agents.log gives the same text.",
      },
    );
  }
  const { socketVariable, start, attach } = MULTIPLEXERS[transport];
  // The name is unique, since the pane of the child's last launch may not have ended yet.
  const cwd = mkdtempSync(join(folder, `fabric-${id}-`));
  const sessionId = basename(cwd);
  const log = new Log(cwd);
  const write = (text: string): void => log.append(escapeControls(text.replaceAll("\r\n", "\n")));
  const close = (): void => rmSync(cwd, { recursive: true, force: true });
  write(`Agent ${JSON.stringify(name)} (${id})`);

  const sockets = env[socketVariable];
  const { failed, shortMessage, stderr, stdout } = await captureOutput(
    program,
    [...start(sessionId), "/bin/sh", "-c", FOLLOW, "sh", `${process.pid}`],
    { cwd, env: { PATH: env.PATH, HOME: env.HOME, [socketVariable]: sockets }, timeout: START_TIMEOUT_MS },
  );
  if (failed) {
    close();
    throw new FabricError("unsupported", `${transport} did not start: ${(stderr + stdout).trim() || shortMessage}`);
  }
  const prefix = sockets ? `${socketVariable}=${shellWord(sockets)} ` : "";
  return { address: { sessionId, attachCommand: prefix + attach(sessionId) }, write, close };
}
