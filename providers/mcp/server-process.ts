import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { existsSync } from "node:fs";
import { errorCode, errorMessage } from "../../guest-types/errors.js";
import { ProcessGroups } from "../../platform/process/process-groups.js";
import { type Exit, SupervisedProcess } from "../../platform/process/supervise.js";
import type { StdioTarget } from "./endpoint.js";
import { NESTED_VARIABLE } from "./settings.js";

/** The variables that a server needs to find its tools, locale and network. The host's keys and tokens are not passed on. */
const INHERITED =
  /^(?:PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|LANG|LC_\w+|TMPDIR|TE?MP|XDG_\w+|(?:HTTPS?|ALL|NO)_PROXY|SSL_CERT_(?:FILE|DIR)|NODE_EXTRA_CA_CERTS|PATHEXT|COMSPEC|(?:LOCAL)?APPDATA|HOME(?:DRIVE|PATH)|PROGRAM(?:DATA|FILES.*)|SYSTEM(?:DRIVE|ROOT)|USER(?:NAME|PROFILE)|WINDIR)$/i;
/** How long after its input is closed a server gets SIGTERM, and SIGKILL. */
const TERMINATE_AFTER_MS = 500;
const KILL_AFTER_MS = 1500;

function explainExit({ code, signal, error }: Exit, { command, cwd }: StdioTarget): string {
  if (!error) return signal ? `It was ended by ${signal}.` : `It exited with code ${code}.`;
  if (errorCode(error) !== "ENOENT") return `${errorMessage(error)}.`;
  if (!existsSync(cwd)) return `The folder ${cwd} was not found.`;
  const advice = /\s/.test(command) ? " A command's arguments go in `args`." : "";
  return `The command "${command}" was not found.${advice}`;
}

/** A stdio server and its descendants. They neither keep Node alive nor outlive it. */
export class ServerProcess extends SupervisedProcess<ChildProcessWithoutNullStreams> {
  /** Resolves when the server has exited and its output has been read. */
  readonly ended: Promise<void>;
  /** Why the server ended, as in `It exited with code 1.` */
  endReason: string | undefined;

  constructor(program: StdioTarget) {
    const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name)));
    const env = { ...inherited, ...program.env, [NESTED_VARIABLE]: "1" };
    super(program.command, program.args, { cwd: program.cwd, env }, new ProcessGroups());
    this.unref();
    this.captureStderr();
    this.ended = this.exited.then(async (exit) => {
      this.endReason ??= explainExit(exit, program);
      this.kill();
      await this.drain();
      this.destroyPipes();
    });
  }

  async stop(reason?: string): Promise<void> {
    this.endReason ??= reason;
    this.child.ref();
    this.child.stdin?.end();
    const timers = [
      setTimeout(() => this.terminate(), TERMINATE_AFTER_MS),
      setTimeout(() => this.kill(), KILL_AFTER_MS),
    ];
    await this.ended;
    for (const timer of timers) clearTimeout(timer);
  }
}
