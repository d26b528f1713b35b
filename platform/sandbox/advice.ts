// Tells from a command's output which of the sandbox's limits it has met.

import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, relative, resolve } from "node:path";
import type { Kernel } from "../../guest-types/kernels.js";
import { spell } from "../../platform/declarations/wording.js";
import { isAtOrBelow } from "../fs/paths.js";
import { tryOr } from "../try-or.js";
import { type Rule, realOf, ruleFinder } from "./layout.js";

export const WAY_OUT = "To run it outside the sandbox, pass `unconfined: true`, which asks the user.";

/** Words the way out, which ends each piece of advice, for a program's language. */
export function adviceIn(kernel: Kernel, advice: string): string {
  return advice.endsWith(WAY_OUT) ? advice.slice(0, -WAY_OUT.length) + spell(kernel, WAY_OUT) : advice;
}

const [SCANNED_CHARS, MAX_LINE_CHARS, MAX_LINES] = [65_536, 1000, 40];
/** A pipe such as `| tail` hides a failure, so the end of any output is scanned. Less of it is, to keep commands cheap. */
const SCANNED_CHARS_ON_SUCCESS = 4096;
const READ_ONLY_GIT = "In the sandbox .git is read-only, so git can read the repository but not change it.";
/** Some versions of git print nothing when they cannot make a stash. */
const MAKES_STASH = /\bgit stash(?! +(?:list|show))/;
const NO_NETWORK =
  /could(?: not|n't) resolve (?:host|proxy)|failure in name resolution|temporary failure resolving|EAI_AGAIN|ENOTFOUND|ENETUNREACH|network is unreachable|UnknownHostException|dial (?:tcp|udp).*(?:lookup|:53)|dns error|using offline mode|--offline was specified|No matching distribution found/i;
const NO_SOCKET =
  /(?:connect|listen) EPERM|(?:socket|\.sock\b|dial unix)[\s\S]{0,200}operation not permitted|connect to the docker daemon/i;
const SEEKS_PROCESS = /(?:^|[;&|(])\s*(?:pkill|pgrep|killall|lsof|fuser|ps)\s/m;
const NO_PROCESS = /kill:.*no such process|kill ESRCH/i;
const REFUSED_CONNECTION = /ECONNREFUSED|connection refused|couldn't connect to server/i;
const REFUSED_WRITE = /read-only file system|EROFS|resource busy|EBUSY/i;
const REFUSED_ACCESS = /permission denied|EACCES|operation not permitted|EPERM/i;
const MISSING = /no such file|ENOENT|not found|cannot find|can't (?:cd|open)|does not exist|nonexistent/i;

export interface Attempt {
  command: string;
  hasFailed: boolean;
  output: string;
  cwd: string;
  workspace: string;
  rules: Rule[];
  secrets: string[];
  claimed?: readonly string[];
  homes: { user: string; private: string; fabric: string };
}

function fileLimit(line: string, { cwd, workspace, rules, secrets, homes, claimed }: Attempt): string | undefined {
  const ruleFor = ruleFinder(rules);
  const words: string[] = line.match(/[^\s'"`‘’:,()[\]]+/g) ?? [];
  const inUserHome = (word: string): string => word.replace(homes.private, () => homes.user);
  const paths = words.map((word) => realOf(resolve(cwd, inUserHome(word))));
  const shown = (path: string): string => (isAtOrBelow(path, workspace) ? relative(workspace, path) : path);
  const isWrite = REFUSED_WRITE.test(line);
  if (isWrite || REFUSED_ACCESS.test(line)) {
    // `cp -r` takes a hidden file for a device, and names only the copy that it could not make.
    const names = line.includes("special file") ? words.map((word) => basename(word)) : words;
    const secret = secrets.find((path) => paths.includes(path) || names.includes(basename(path)));
    if (secret)
      return `The sandbox hides ${shown(secret)}, which may hold secrets. The setting sandbox.read can add it.`;
    // A tool that replaces a file by renaming names only its temporary file, in the same folder.
    const isBeside = (root: string): boolean =>
      /rename/i.test(line) && paths.some((path) => dirname(path) === dirname(root));
    const taken = claimed?.find((root) => paths.some((path) => isAtOrBelow(path, root)) || isBeside(root));
    if (taken)
      return `Another agent has claimed ${shown(taken) || "the workspace"}, so leave it alone. mesh.claims() names the holder.`;
    const guarded = paths.map(ruleFor).find((rule) => rule?.access === "protect")?.path;
    if (guarded?.match(/\/\.git(?:\/|$)/) || (isWrite && /\.git\//.test(line))) return READ_ONLY_GIT;
    if (guarded) return `In the sandbox ${shown(guarded)} is read-only, since it is a protected path.`;
  }
  if (isWrite && /busy/i.test(line)) {
    const held = rules.find(({ path }) => paths.some((named) => named !== cwd && isAtOrBelow(path, named)));
    return held && `In the sandbox ${shown(held.path)} and the folders that hold it cannot be moved or removed.`;
  }
  if (isWrite) {
    const writable = rules.filter(({ access }) => access === "write").map(({ path }) => shown(path) || "the workspace");
    return `The sandbox allows writes only in ${[...writable, "$TMPDIR"].join(" and ")}.`;
  }
  const isHidden = (path: string): boolean =>
    (ruleFor(path)?.access ?? "hide") === "hide" &&
    !/^\/(?:dev\/|proc\/|tmp$)/.test(path) &&
    !rules.some((rule) => isAtOrBelow(rule.path, path) && rule.path !== path) &&
    existsSync(path);
  const hidden = MISSING.test(line) || REFUSED_ACCESS.test(line) ? paths.find(isHidden) : undefined;
  if (hidden && isAtOrBelow(hidden, homes.fabric))
    return "The sandbox hides Fabric's home. Read saved output with pi.read or pi.grep.";
  return hidden && `The sandbox hides ${hidden}. The setting sandbox.read can add it.`;
}

/** Whether a refused connection was to a port on which something listens outside the sandbox. */
function namesHostServer(text: string): boolean {
  if (!REFUSED_CONNECTION.test(text)) return false;
  const table = ["tcp", "tcp6"].map((name) => tryOr(() => readFileSync(`/proc/net/${name}`, "utf8"), "")).join("");
  const ports = Array.from(table.matchAll(/:(\w{4}) \w+:0000 0A /g), ([, port = ""]) => Number.parseInt(port, 16));
  return ports.some((port) => new RegExp(`(?:localhost|\\.\\d|::1\\]?)(?::|\\W+port\\W)${port}\\b`).test(text));
}

export function adviceFor(attempt: Attempt): string | undefined {
  const text = attempt.output.slice(attempt.hasFailed ? -SCANNED_CHARS : -SCANNED_CHARS_ON_SUCCESS);
  const lines = text
    .split("\n")
    .filter((line) => [REFUSED_WRITE, REFUSED_ACCESS, MISSING].some((sign) => sign.test(line)))
    .slice(-MAX_LINES);
  const limits = new Set([
    NO_NETWORK.test(text) && "The sandbox has no network.",
    NO_SOCKET.test(text) && "The sandbox allows no Unix sockets.",
    ...lines.map((line) => fileLimit(line.slice(0, MAX_LINE_CHARS), attempt)),
    MAKES_STASH.test(attempt.command) && READ_ONLY_GIT,
    (SEEKS_PROCESS.test(attempt.command) || NO_PROCESS.test(text)) &&
      "A confined command sees only its own processes, under ids of its own. tasks.stop ends a background task.",
    namesHostServer(text) && "The sandbox has a localhost of its own, without the servers that run outside it.",
  ]);
  const found = [...limits].filter(Boolean).slice(0, 2);
  return found.length > 0 ? [...found, WAY_OUT].join(" ") : undefined;
}

export function violationAdvice(reversals: string[]): string {
  return ["A confined command may not create or replace a protected path.", ...reversals, WAY_OUT].join(" ");
}
