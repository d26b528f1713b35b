import { spawn } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { createFabric } from "../../dist/index.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const CLI = join(ROOT, "dist/cli.js");

export function writeFiles(folder, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
}

export function readFiles(folder) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = entries.map((entry) => join(entry.parentPath, entry.name));
  return Object.fromEntries(paths.map((path) => [relative(folder, path), readFileSync(path, "utf8")]));
}

export function scratchFolder() {
  return realpathSync(mkdtempSync(join(tmpdir(), "fabric-test-")));
}

/** Starts a process. `done` gives its exit code and output. */
export function start(command, args, { input = "", ...options } = {}) {
  const child = spawn(command, args, options);
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
  child.stdin.on("error", () => {}).end(input);
  const done = new Promise((resolve, reject) =>
    child.on("error", reject).on("close", (code) => resolve({ code, ...output })),
  );
  return { child, output, done };
}

/** A workspace and a home of its own, removed when the test ends. `options` are those of `createFabric`. */
export function tempProject(files = {}, options = {}) {
  const root = scratchFolder();
  const [cwd, home] = [join(root, "workspace"), join(root, "home")];
  mkdirSync(cwd);
  writeFiles(cwd, files);
  const opened = [];
  const children = [];
  onTestFinished(async () => {
    for (const child of children) child.kill("SIGKILL");
    await Promise.allSettled(opened.map(async (fabric) => (await fabric).close()));
    rmSync(root, { recursive: true, force: true, maxRetries: 3 });
  });

  let main: ReturnType<typeof createFabric> | undefined;
  const project = {
    root,
    cwd,
    home,
    notices: [],
    env: { PATH: process.env.PATH, HOME: root, FABRIC_EXEC_HOME: home },
    /** Another Fabric on the same workspace and home. */
    open(more = {}) {
      opened.push(createFabric({ cwd, home, onNotice: (notice) => project.notices.push(notice), ...options, ...more }));
      return opened.at(-1);
    },
    fabric() {
      main ??= project.open();
      return main;
    },
    exec: async (code, input = {}, execOptions = {}) => (await project.fabric()).exec({ code, ...input }, execOptions),
    path: (name) => join(cwd, name),
    read: (name) => (existsSync(join(cwd, name)) ? readFileSync(join(cwd, name), "utf8") : undefined),
    write: (more) => writeFiles(cwd, more),
    files: () => readFiles(cwd),
    startCli(args, spawnOptions = {}) {
      const started = start(process.execPath, [CLI, ...args], { cwd, env: project.env, ...spawnOptions });
      children.push(started.child);
      return started;
    },
    cli: (args, spawnOptions = {}) => project.startCli(args, spawnOptions).done,
  };
  return project;
}

/** A zombie counts as gone: nothing may be there to collect it. */
export function isAlive(pid) {
  try {
    process.kill(pid, 0);
    return !existsSync("/proc/self") || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}
