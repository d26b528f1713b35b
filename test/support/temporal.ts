// A real Temporal dev server on loopback, and real workers, each with a home of its own.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, vi } from "vitest";
import which from "which";
import { scratchFolder, start, tempProject, writeFiles } from "./project.js";

export const TEMPORAL = which.sync("temporal", { nothrow: true });
export const PATIENCE = { timeout: 60_000, interval: 25 };

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** With `file`, its state outlasts it. */
export async function startServer({ port, file, flags: more = [] } = {}) {
  const address = `127.0.0.1:${port ?? (await freePort())}`;
  const home = scratchFolder();
  const env = { HOME: home };
  const flags = ["--ip", "127.0.0.1", "--port", address.split(":")[1], "--headless", ...(file ? ["-f", file] : [])];
  const child = spawn(TEMPORAL, ["server", "start-dev", ...flags, ...more], { env, stdio: "ignore" });
  const exited = once(child, "exit");
  const temporal = (...args) => start(TEMPORAL, [...args, "--address", address], { env }).done;
  await vi
    .waitUntil(async () => (await temporal("workflow", "count")).code === 0, PATIENCE)
    .catch((error) => {
      child.kill("SIGKILL");
      throw error;
    });
  return {
    address,
    temporal,
    /** The workers' bundle of the workflow takes seconds to make, so they share it. */
    cache: home,
    async close() {
      child.kill("SIGKILL");
      await exited;
      rmSync(home, { recursive: true, force: true });
    },
  };
}

/** A project whose background runs go to a task queue of its own. `temporal` has further settings for every machine. */
export function remoteProject(server, files = {}, { temporal: more, ...options } = {}) {
  const temporal = { address: server.address, taskQueue: randomUUID(), ...more };
  const project = tempProject(files, options);
  const machine = (config = {}) => {
    const home = join(project.root, `machine-${randomUUID()}`);
    writeFiles(home, { "config.json": JSON.stringify({ ...config, temporal: { ...temporal, ...config.temporal } }) });
    symlinkSync(server.cache, join(home, "cache"));
    return { home, env: { ...project.env, FABRIC_EXEC_HOME: home } };
  };
  writeFiles(project.home, { "config.json": JSON.stringify({ temporal }) });
  return Object.assign(project, {
    temporal,
    /** The options of a command on another machine, which has neither the journal nor the workspace. */
    elsewhere(config) {
      const { home, env } = machine(config);
      mkdirSync(join(home, "cwd"));
      return { cwd: join(home, "cwd"), env };
    },
    async worker(args = ["--allow", "execute"], config = {}) {
      const worker = project.startCli(["worker", ...args], { env: machine(config).env });
      await expect.poll(() => worker.output.stderr, PATIENCE).toContain("Ready");
      return { ...worker, said: (text) => expect.poll(() => worker.output.stderr, PATIENCE).toContain(text) };
    },
    async submit(code, input = {}, execOptions = {}) {
      const outcome = await project.exec(code, { background: true, ...input }, execOptions);
      expect(outcome.status, outcome.text).toBe("running");
      return outcome.runId;
    },
    wait: async (id) => (await project.fabric()).runs.wait(id),
    lines: (name) => project.read(name)?.split("\n").filter(Boolean) ?? [],
    until: (name) => expect.poll(() => project.read(name), PATIENCE).toBeDefined(),
  });
}

/**
 * `body` gets a function like `remoteProject`, and the server. With FABRIC_TEST_TEMPORAL=required, a missing `temporal`
 * command is a failure instead of a skip.
 */
export function describeWithTemporal(name, body, serverOptions = {}) {
  if (!TEMPORAL && process.env.FABRIC_TEST_TEMPORAL === "required") throw new Error("No temporal command is on PATH.");
  if (!TEMPORAL) console.warn(`Skipping "${name}": no temporal command is on PATH.`);
  describe.skipIf(!TEMPORAL)(name, { timeout: 120_000 }, () => {
    const server = {};
    beforeAll(async () => void Object.assign(server, await startServer(serverOptions)), 60_000);
    afterAll(() => server.close?.());
    body((files, options) => remoteProject(server, files, options), server);
  });
}
