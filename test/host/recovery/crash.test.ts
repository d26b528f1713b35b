import { setTimeout as sleep } from "node:timers/promises";
import { expect, it } from "vitest";
import { tempProject } from "../../support/project.js";

const ROUNDS = 50;
const NAMES = Array.from({ length: 20 }, (_, index) => `file-${index}`);
const FILLER = "filler\n".repeat(1500);
const withAll = (content) => Object.fromEntries(NAMES.map((name) => [name, content]));
// An edit that was repeated would leave "++".
const [OLD, NEW] = [`start\n${FILLER}`, `start+\n${FILLER}`];
const PROGRAMS = [
  'for (const name of names) await pi.edit(name, "start", "start+")',
  'await Promise.all(names.map((name) => pi.edit(name, "start", "start+")))',
  'for (const name of names) await pi.write(name, (await pi.read(name)).replace("start", "start+"))',
].map((body) => `const names = ${JSON.stringify(NAMES)}; ${body}`);

/** Kills the program a moment after a random one of its changes has begun. */
async function killMidway(project, code) {
  const { child, output, done } = project.startCli(["run", "-e", code]);
  const calls = 1 + Math.floor(Math.random() * NAMES.length);
  const reached = new Promise((resolve) =>
    child.stderr.on("data", () => output.stderr.split(/> pi\.(?:edit|write)/).length > calls && resolve()),
  );
  await Promise.race([reached, done]);
  await sleep(Math.random() ** 2 * 40);
  child.kill("SIGKILL");
  await done;
}

it(`survives ${ROUNDS} kills: files are whole, resume repeats nothing, and undo restores all`, {
  timeout: 300_000,
}, async () => {
  const project = tempProject(withAll(OLD));
  const fabric = await project.fabric();
  let [partial, previous] = [0, undefined];
  for (let round = 0; round < ROUNDS; round++) {
    await killMidway(project, PROGRAMS[round % PROGRAMS.length]);
    expect(NAMES.filter((name) => ![OLD, NEW].includes(project.read(name)))).toEqual([]);
    const changed = NAMES.filter((name) => project.read(name) === NEW);
    if (changed.length > 0 && changed.length < NAMES.length) partial++;

    let [{ id } = {}] = await fabric.runs.list(1);
    // A run that was killed before its first change may be unknown to the journal.
    if (id !== previous) {
      if (round % 2 === 0) {
        const resumed = await fabric.exec({ resume: id });
        expect(resumed.status, resumed.text).toBe("completed");
        const replayed = resumed.calls.filter((call) => call.replayed && call.risk === "write");
        expect(replayed.map(({ summary }) => summary)).toEqual(changed);
        expect(project.files()).toEqual(withAll(NEW));
        id = resumed.runId;
      }
      id = (await fabric.undo(id)).keptIn ?? id;
    }
    previous = id;
    expect(project.files()).toEqual(withAll(OLD));
  }
  expect(partial).toBeGreaterThan(ROUNDS / 5);
});
