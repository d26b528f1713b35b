import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import { expect, onTestFinished } from "vitest";
import { agentProject } from "../../support/agents.js";
import { PATIENT, withPeers } from "../../support/peers.js";
import { isAlive, writeFiles } from "../../support/project.js";

export const durable = (task, more = {}) => ({ task, residency: "durable", ...more });
export const gone = (pid) => expect.poll(() => isAlive(pid), PATIENT).toBe(false);

/** Trusts a project, and adds the means to see and to kill its resident hosts. None of those outlives the test. */
export async function withHosts(project) {
  withPeers(project);
  const observer = await project.open({ allow: ["agent"] });
  const hosts = async () =>
    (await observer.participant.members())
      .filter(({ name }) => name === "resident host")
      .map((host) => ({ ...host, pid: Number(host.ownerHostId.split(":").at(-1)) }));
  async function killHosts() {
    const pids = (await hosts()).map(({ pid }) => pid).filter(isAlive);
    for (const pid of pids) process.kill(pid, "SIGKILL");
    // A killed process may hold its lock for a moment after it has become a zombie.
    await expect.poll(async () => (await hosts()).filter(({ pid }) => pids.includes(pid)), PATIENT).toEqual([]);
    return pids.length;
  }
  // A root that is still open would start the host of a durable actor again.
  const [roots, { open }] = [[], project];
  project.open = (options) => roots[roots.push(open(options)) - 1];
  onTestFinished(async () => {
    await Promise.allSettled(roots.map(async (root) => (await root).close()));
    await killHosts();
  });
  expect(await project.startCli(["trust"]).done).toMatchObject({ code: 0 });
  const fileOf = (name) => join(project.home, "mesh", readdirSync(join(project.home, "mesh"))[0], `${name}.db`);
  return Object.assign(project, {
    hosts,
    killHosts,
    async host() {
      let found = [];
      await expect.poll(async () => (found = await hosts()), PATIENT).toHaveLength(1);
      return found[0];
    },
    configure: (config) => writeFiles(project.home, { "config.json": JSON.stringify(config) }),
    database(name) {
      const database = new Database(fileOf(name), { timeout: PATIENT.timeout });
      onTestFinished(() => void database.close());
      return database;
    },
    rows(table) {
      const file = fileOf("actors");
      if (!existsSync(file)) return [];
      const database = new Database(file, { timeout: PATIENT.timeout });
      try {
        return database.prepare(`SELECT * FROM ${table}`).all();
      } finally {
        database.close();
      }
    },
  });
}

/** A trusted project whose children are real Pi. */
export const durableProject = async (scripts, options) => withHosts(await agentProject(scripts, options));

/** Waits for a root's next mail, and gives the texts. */
export async function mailOf(root, count = 1) {
  await expect.poll(() => root.fabric.participant.waiting.length, PATIENT).toBeGreaterThanOrEqual(count);
  return root.texts();
}

/** Closes a root, and opens it again. */
export async function reconnect(project, root, options = {}) {
  await root.fabric.close();
  return project.join(root.id.replace("session:", ""), options);
}

/** Runs one call as a program, and gives its value with what the program was charged. */
export async function charged({ fabric }, call) {
  const { value, usage, text, status } = await fabric.exec({ code: `return ${call}` });
  expect(status, text).toBe("completed");
  return { ...value, charged: usage?.cost ?? 0 };
}

export const actor = (name, more = {}) => ({ name, instructions: "Help.", residency: "durable", ...more });

/** What an actor was told, in short. */
export function wordsOf(prompt) {
  const { source, payload } = JSON.parse(prompt);
  return payload.message ?? payload.text ?? source;
}
