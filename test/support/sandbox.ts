import { execFileSync, fork, spawnSync } from "node:child_process";
import { on, once } from "node:events";
import { chownSync, existsSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { ROOT, scratchFolder } from "./project.js";

const NOBODY = { uid: 65534, gid: 65534 };
const works = (file, args, options = {}) => spawnSync(file, args, { cwd: "/", ...options }).status === 0;

export const hasSandbox =
  process.env.FABRIC_TEST_SANDBOX === "required" ||
  works("bwrap", ["--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]);

/** Root also tests as an ordinary user, if that user can reach Node and this checkout. */
export const USERS = [
  [process.getuid?.() === 0 ? "root" : "an ordinary user", {}],
  ...(process.getuid?.() === 0 && works(process.execPath, ["-e", "fs.readdirSync(process.argv[1])", ROOT], NOBODY)
    ? [["an ordinary user", NOBODY]]
    : []),
];

/** A user's home with the folder `project`, in which the script `setup` runs. `atEnd` registers the clean-up. */
export function sandboxProject(user, setup = "", atEnd = onTestFinished) {
  const home = scratchFolder();
  if (user.uid) chownSync(home, user.uid, user.gid);
  const env = { HOME: home, PATH: `${dirname(process.execPath)}:/usr/bin:/bin`, LC_ALL: "C" };
  const path = (name) => join(home, "project", name);
  const outside = (script, cwd = path(".")) =>
    execFileSync("bash", ["-ec", script], { cwd, env, encoding: "utf8", ...user });
  outside("mkdir project; git config --global user.name Ada; git config --global user.email ada@example.invalid", home);
  outside(setup);
  const hosts = [];
  atEnd(async () => {
    await Promise.all(hosts.map((host) => host.close()));
    spawnSync("chmod", ["-R", "u+rwx", home]);
    rmSync(home, { recursive: true, force: true, maxRetries: 3 });
  });

  /** Starts a Fabric with these options of `createFabric`. */
  async function open({ env: more = {}, ...options } = {}) {
    const args = [JSON.stringify({ cwd: path("."), ...options })];
    const forkOptions = { cwd: home, env: { ...env, ...more }, execArgv: [], ...user };
    const child = fork(join(ROOT, "test/support/sandbox-host.mjs"), args, forkOptions);
    const exited = once(child, "exit");
    let count = 0;
    const host = {
      child,
      exited,
      async call(ref, callArgs) {
        const id = count++;
        child.send({ id, ref, args: callArgs });
        for await (const [reply] of on(child, "message")) if (reply.id === id) return reply.result;
      },
      bash: (command, fields = {}) => host.call("pi.bash", { command, ...fields }),
      /** Starts a background task, and waits until it prints "ready". */
      async task(command) {
        const { taskId: id } = (await host.bash(command, { background: true })).details;
        const { lines } = await host.call("tasks.watch", { id, match: "ready", timeoutMs: 25_000 });
        return { id, line: lines[0] };
      },
      close() {
        if (child.connected) child.disconnect();
        return exited;
      },
    };
    hosts.push(host);
    await once(child, "message");
    return host;
  }

  const read = (name) => (existsSync(path(name)) ? readFileSync(path(name), "utf8") : undefined);
  return { home, env, path, read, outside, open };
}
