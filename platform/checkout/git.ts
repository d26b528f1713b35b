// Runs Git for a checkout. Output and input are Latin-1 strings, one character for each byte, since neither need be UTF-8.
import { FabricError } from "../../guest-types/errors.js";
import { onAbort } from "../async.js";
import { findExecutable } from "../process/find-executable.js";
import { killTrees } from "../process/kill-trees.js";
import { killWithHost } from "../process/orphans.js";
import { OWN_GROUP } from "../process/spawn.js";
import { UNATTENDED_ENV } from "../process/unattended.js";
import { oneLine } from "../values/clip.js";
import { MAX_BYTES, tooLarge } from "./delta.js";
import { withoutCredentials } from "./source.js";

/** Ends a command that nobody can abort. Git would wait for ever on a FIFO named `.gitattributes`. */
const TIMEOUT_MS = 600_000;
const CONNECTION_VARIABLE = /^GIT_(?:SSH|SSL|HTTP|PROXY|CONFIG_|EXEC_PATH)/;
const SETTINGS = ["hooksPath=/dev/null", "attributesFile=/dev/null", "fsmonitor=false", "safecrlf=false"];
const ONLINE = { GIT_ALLOW_PROTOCOL: "file:git:http:https:ssh", GIT_DEFAULT_REF_FORMAT: "files" };
/** Without the machine's config, no filter is defined, and every worker checks out the same bytes. */
const OFFLINE = { GIT_ALLOW_PROTOCOL: "", GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };

export interface GitOptions {
  env?: NodeJS.ProcessEnv;
  input?: string;
  signal?: AbortSignal;
  /** The command may connect, with the worker's own Git config and credentials. */
  isOnline?: boolean;
}

export type Git = (args: string[], options?: GitOptions) => Promise<string>;

export async function git(cwd: string, args: string[], options: GitOptions = {}): Promise<string> {
  const { env, input = "", signal, isOnline } = options;
  const { execa } = await import("execa");
  const program = findExecutable("git");
  if (!program)
    throw new FabricError("worktree_failed", "Git is not on this worker's PATH.", { hint: "Install it there." });
  signal?.throwIfAborted();
  const inherited = Object.entries(process.env).filter(
    ([name]) => !name.startsWith("GIT_") || (isOnline && CONNECTION_VARIABLE.test(name)),
  );
  const running = execa(program, ["-C", cwd, ...SETTINGS.flatMap((one) => ["-c", `core.${one}`]), ...args], {
    env: { ...Object.fromEntries(inherited), ...UNATTENDED_ENV, ...(isOnline ? ONLINE : OFFLINE), ...env },
    ...{ extendEnv: false, reject: false, stripFinalNewline: false, cleanup: false },
    input: Buffer.from(input, "latin1"),
    encoding: "buffer",
    maxBuffer: MAX_BYTES,
    timeout: signal ? undefined : TIMEOUT_MS,
    // In a session of its own, ssh has no terminal to prompt on.
    detached: OWN_GROUP,
  });
  const { pid } = running;
  const cleanUps = pid && signal ? [killWithHost(pid), onAbort(signal, () => killTrees([pid]))] : [];
  const result = await running;
  for (const cleanUp of cleanUps) cleanUp();
  signal?.throwIfAborted();
  if (result.isMaxBuffer) throw tooLarge("The patch");
  if (!result.failed) return Buffer.from(result.stdout).toString("latin1");
  const reason = withoutCredentials(Buffer.from(result.stderr ?? []).toString()) || result.code || result.signal;
  const command = args.find((arg) => /^[a-z][a-z-]+$/.test(arg));
  throw new FabricError("worktree_failed", `git ${command} failed: ${oneLine(reason ?? "", 500)}`, {
    hint: isOnline ? "Check the URL, and that Git on the worker can read it without a prompt." : undefined,
  });
}
