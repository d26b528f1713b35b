// Runs Node with a view of one folder and the system's libraries. It can write nowhere, and has no network and no variables.
import { dirname } from "node:path";
import type { Writable } from "node:stream";
import { isAtOrBelow } from "../fs/paths.js";
import { ProcessGroups } from "../process/process-groups.js";
import type { NodeProgram } from "../process/runtime/node.js";
import { SupervisedProcess } from "../process/supervise.js";
import { realOf, rulesOf } from "./layout.js";
import { seatbeltProfile } from "./seatbelt.js";
import { seccompFilter } from "./seccomp.js";
import { findHostProgram } from "./toolchains.js";

/** Where the builds of Node find their shared libraries. Debian's also keeps some built-in modules in /usr/share. */
const LIBRARIES = {
  linux: ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/usr/share/nodejs", "/nix/store"],
  darwin: ["/usr/lib", "/usr/share", "/System", "/opt/homebrew", "/usr/local/opt", "/usr/local/Cellar"],
};
const PROBE_TIMEOUT_MS = 30_000;

export interface Isolation {
  /** Starts Node, with pipes for its three standard streams. */
  spawn(args: string[], groups: ProcessGroups): SupervisedProcess;
}

/** `command` ends with Node. `filter` is for descriptor 3. */
function behind(command: string[], filter?: Buffer, timeout?: number): Isolation {
  return {
    spawn(args, groups) {
      const [file, ...rest] = [...command, ...args] as [string, ...string[]];
      const env = process.versions.electron ? { ELECTRON_RUN_AS_NODE: "1" } : {};
      const stdio = Array<"pipe">(filter ? 4 : 3).fill("pipe");
      const node = new SupervisedProcess(file, rest, { cwd: "/", env, stdio, timeout }, groups);
      (node.child.stdio?.[3] as Writable | undefined)?.end(filter);
      return node;
    },
  };
}

/** A build such as conda's keeps its libraries beside itself. Those of addons are left out. */
function loadedLibraryFolders(node: NodeProgram): string[] {
  const files = node.maps().match(/\/.*\.so[.\d]*$/gm) ?? [];
  return files.filter((file) => !file.includes("/node_modules/")).map(dirname);
}

function wrapperFor(node: NodeProgram, folder: string, workspace: string): [string[], Buffer?] | undefined {
  const libraries = LIBRARIES[process.platform as keyof typeof LIBRARIES] ?? [];
  const shared = [...new Set([...libraries, ...loadedLibraryFolders(node)])];
  const paths = [...shared.filter((path) => !isAtOrBelow(workspace, realOf(path))), node.path, folder];
  if (process.platform === "darwin") {
    const layout = { rules: rulesOf("read", paths.map(realOf)), links: [], privateFolder: "/var/empty" };
    return [["/usr/bin/sandbox-exec", "-p", seatbeltProfile(layout), "--"]];
  }
  const [bwrap, filter] = [findHostProgram("bwrap", workspace), seccompFilter(process.arch)];
  if (process.platform !== "linux" || !bwrap || !filter) return undefined;
  const limits = ["--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--seccomp", "3"];
  const outermost = paths.filter((path) => !paths.some((other) => other !== path && isAtOrBelow(path, other)));
  const mounts = outermost.flatMap((path) => ["--ro-bind-try", path, path]);
  // The loader finds libraries beside Node through /proc, which shows only the sandbox's own processes.
  const rest = ["--proc", "/proc", "--remount-ro", "/proc", "--remount-ro", "/"];
  return [[bwrap, ...limits, ...mounts, ...rest, "--"], filter];
}

/** Uses the operating system's sandbox if Node runs in it on this machine. Otherwise Node only has no variables. */
export async function isolateNode(
  node: NodeProgram,
  folder: string,
  workspace: string,
  stackKiB: number,
): Promise<Isolation> {
  const shell = process.platform === "win32" ? [] : ["/bin/sh", "-c", `ulimit -s ${stackKiB}; exec "$@"`, "sh"];
  const [wrapper, filter] = wrapperFor(node, folder, workspace) ?? [];
  const bare = behind([...shell, node.path]);
  if (!wrapper) return bare;
  const probe = behind([...wrapper, node.path], filter, PROBE_TIMEOUT_MS).spawn(["-e", ""], new ProcessGroups());
  const { code } = await probe.exited;
  probe.kill();
  probe.destroyPipes();
  return code === 0 ? behind([...shell, ...wrapper, node.path], filter) : bare;
}
