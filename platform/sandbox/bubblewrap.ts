// The sandbox on Linux. `nsenter` joins the Fabric's private network, and bubblewrap builds the rest for each command.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { closeSync, openSync, readFileSync, unlinkSync, writeSync } from "node:fs";
import { dirname, join } from "node:path";
import type { CommandLaunch } from "../../guest-types/commands.js";
import { tryLstat } from "../fs/stats.js";
import { nodeFor } from "../process/runtime/node.js";
import { spawnProcess } from "../process/spawn.js";
import { tryOr } from "../try-or.js";
import { type Backend, type BackendLaunch, type Layout, pinnedFolders, type Rule, ruleFinder } from "./layout.js";
import { CONNECTOR, Loopback } from "./loopback.js";
import { removeUnlessFolder } from "./private-folder.js";
import { seccompFilter } from "./seccomp.js";
import { findHostProgram } from "./toolchains.js";

const REMEDY =
  "It needs user namespaces. On Ubuntu 24.04 and later, load the AppArmor profile bwrap-userns-restrict; " +
  "elsewhere, see the sysctl user.max_user_namespaces, or the container's seccomp profile.";
const [HOME, PINS] = ["/sandbox/home", "/sandbox/pins"];
/** The descriptors that a launch inherits. */
const [OPTIONS, FILTER, INFO, USER_NAMESPACE, NETWORK_NAMESPACE] = ["3", "4", "5", "6", "7"];
/** Root keeps its capabilities unless they are dropped. The namespace's init dies with the process group, and all else with it. */
const ISOLATION = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"];

function requireProgram(name: string, packageName: string, workspace: string): string {
  const path = findHostProgram(name, workspace);
  if (path) return path;
  throw new Error(`${name} is not installed. Install the system's package ${packageName}.`);
}

/** Makes a network with only a loopback. Open descriptors keep its namespaces alive, so no process has to. */
async function openNetwork(bwrap: string): Promise<number[]> {
  const args = ["--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "/bin/sh", "-c", "echo $$; read _"];
  const maker = spawnProcess(bwrap, args, { env: {} });
  let errors = "";
  maker.stderr?.on("data", (chunk) => (errors += chunk));
  const closed = once(maker, "close");
  try {
    const pid = await Promise.race([new Promise((resolve) => maker.stdout?.once("data", resolve)), closed]);
    if (!Buffer.isBuffer(pid)) throw new Error(`bubblewrap does not work here: ${errors.trim()}. ${REMEDY}`);
    return ["user", "net"].map((name) => openSync(`/proc/${Number(pid.toString())}/ns/${name}`, "r"));
  } finally {
    maker.stdin?.destroy();
    await closed;
  }
}

/** An open file without a name, positioned at its start. */
function anonymousFile(folder: string, content: Buffer): number {
  const path = join(folder, randomUUID());
  const descriptor = openSync(path, "wx+", 0o600);
  unlinkSync(path);
  writeSync(descriptor, content, 0, content.length, 0);
  return descriptor;
}

const isFolder = (path: string): boolean => tryLstat(path)?.isDirectory() === true;

function mountOf({ path, access, substitute }: Rule): string[] {
  if (access !== "hide") return [access === "write" ? "--bind-try" : "--ro-bind-try", substitute ?? path, path];
  // A device on a plain bind mount cannot be opened, so a hidden file is not mistaken for an empty one.
  return isFolder(path) ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path];
}

/**
 * A folder cannot be renamed while it is a mount point anywhere in the namespace. These mounts are made on a second
 * view, which an empty folder then covers. In the view that the command uses, they would make renames across them fail.
 */
function pinsOf(rules: Rule[]): string[] {
  const folders = pinnedFolders(rules);
  const ruleFor = ruleFinder(rules);
  const roots = [...new Set(folders.map((folder) => ruleFor(folder)?.path as string))];
  const pins = roots.flatMap((root, index) => [
    ...["--ro-bind", root, `${PINS}/${index}${root}`],
    ...folders.flatMap((folder) => (ruleFor(folder)?.path === root ? ["--tmpfs", `${PINS}/${index}${folder}`] : [])),
  ]);
  return pins.length > 0 ? [...pins, "--tmpfs", PINS] : [];
}

function mountsOf({ rules, links, privateFolder }: Layout): string[] {
  const ruleFor = ruleFinder(rules);
  const ownLinks = links.filter(({ path }) => (ruleFor(path)?.access ?? "hide") === "hide");
  // The parents of a workspace in /tmp must not look writable, as they would if they were made in the private /tmp.
  const inTmp = [...rules, ...ownLinks].map(({ path }) => /^\/tmp\/[^/]+/.exec(path)?.[0]);
  const tops = [...new Set(inTmp)].filter((top) => top !== undefined).filter(isFolder);
  for (const top of tops) removeUnlessFolder(join(privateFolder, top));
  const parents = tops.filter((top) => !ruleFor(top));
  const hidden = rules.filter(({ path, access }) => access === "hide" && isFolder(path)).map(({ path }) => path);
  return [
    ...["--dev", "/dev", "--proc", "/proc", "--bind", join(privateFolder, "home"), HOME],
    ...["--bind", join(privateFolder, "tmp"), "/tmp"],
    ...parents.flatMap((folder) => ["--tmpfs", folder]),
    ...rules.flatMap(mountOf),
    ...ownLinks.flatMap(({ path, target }) => ["--symlink", target, path]),
    // Root needs no capability to change the kernel's settings in /proc.
    ...[...parents, ...hidden, "/proc"].flatMap((folder) => ["--remount-ro", folder]),
    // These come late, since bubblewrap reads the whole table of mounts again for each bind.
    ...pinsOf(rules),
    ...["--remount-ro", "/"],
  ];
}

const readProc = (path: string): string => tryOr(() => readFileSync(`/proc/${path}`, "utf8"), "");

export async function openBubblewrap(workspace: string): Promise<Backend> {
  const filter = seccompFilter(process.arch);
  if (!filter) throw new Error(`It supports x64 and arm64, and this machine is ${process.arch}.`);
  const [bwrap, nsenter] = [
    requireProgram("bwrap", "bubblewrap", workspace),
    requireProgram("nsenter", "util-linux", workspace),
  ];
  const namespaces = await openNetwork(bwrap);
  const entry = [`--user=/proc/self/fd/${USER_NAMESPACE}`, `--net=/proc/self/fd/${NETWORK_NAMESPACE}`];

  function wrap({ argv, cwd, env }: CommandLaunch, layout: Layout): BackendLaunch {
    // Variables travel in a file. In the environment, one such as LD_PRELOAD would act before the sandbox does.
    const options = [
      ...[...ISOLATION, "--seccomp", FILTER, "--info-fd", INFO, "--chdir", cwd],
      ...mountsOf(layout),
      ...Object.entries(env).flatMap(([name, value]) => (value === undefined ? [] : ["--setenv", name, value])),
    ];
    if (options.some((option) => option.includes("\0"))) throw new Error("A variable cannot hold a NUL character.");
    const contents = [Buffer.from(`${options.join("\0")}\0`), filter as Buffer, Buffer.alloc(0)];
    const files = contents.map((content) => anonymousFile(dirname(layout.privateFolder), content));
    return {
      argv: [nsenter, ...entry, "--preserve-credentials", bwrap, "--args", OPTIONS, "--", ...argv],
      cwd,
      env: {},
      descriptors: [...files, ...namespaces],
      finish() {
        const init = /"child-pid": (\d+)/.exec(readProc(`self/fd/${files[2]}`))?.[1];
        for (const file of files) closeSync(file);
        return () => readProc(`${init}/task/${init}/children`) !== "";
      },
    };
  }

  const loopback = new Loopback(() =>
    spawnProcess(nsenter, [...entry, "--preserve-credentials", nodeFor("The sandbox").path, "-e", CONNECTOR], {
      env: {},
      stdio: ["ignore", "ignore", "ignore", "ipc", "ignore", "ignore", ...namespaces],
    }),
  );

  return {
    remedy: REMEDY,
    privatePaths: () => ({ home: HOME, tmp: "/tmp" }),
    wrap,
    connect: (host, port) => loopback.connect(host, port),
    close() {
      loopback.close();
      for (const namespace of namespaces.splice(0)) closeSync(namespace);
    },
  };
}
