import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it, onTestFinished } from "vitest";
import { ROOT, start, tempProject } from "../../support/project.js";

const PROCESSES = 16;
const MESSAGES = process.env.FABRIC_TEST_SIZE === "full" ? 20_000 : 2000;
const MESSAGES_PER_KILL = 200;
const PATIENT = { timeout: 120_000 };

const linesOf = (file) =>
  (existsSync(file) ? readFileSync(file, "utf8").split("\n").filter(Boolean) : []).map((line) => line.split(" "));

/** A holder that was killed never leaves. Any other must leave before the next enters. */
function overlapsIn(steps) {
  const killed = new Set();
  let holder: string | undefined;
  return steps.filter(([step, pid]) => {
    if (step === "kill") return void killed.add(pid);
    const isWrong = step === "enter" ? holder !== undefined && !killed.has(holder) : holder !== pid;
    holder = step === "enter" ? pid : undefined;
    return isWrong;
  });
}

it("notices a claim that is held twice", () => {
  const steps = (text) => text.split(",").map((step) => step.split(" "));
  expect(overlapsIn(steps("enter 1,leave 1,enter 2,kill 2,enter 3,leave 3"))).toEqual([]);
  expect(overlapsIn(steps("enter 1,enter 2"))).toEqual([["enter", "2"]]);
  expect(overlapsIn(steps("enter 1,kill 1,enter 2,leave 1"))).toEqual([["leave", "1"]]);
});

it(`${PROCESSES} processes exchange ${MESSAGES} messages and claims under kill -9`, { timeout: 900_000 }, async () => {
  const project = tempProject();
  const folder = join(project.root, "logs");
  mkdirSync(folder);
  const everStarted = [];
  function startWorker(index) {
    const args = [join(ROOT, "test/fixtures/mesh/worker.mjs"), `${index}`, `${PROCESSES}`, folder];
    everStarted.push(start(process.execPath, args, { cwd: project.cwd, env: project.env }));
    return everStarted.at(-1);
  }
  const workers = Array.from({ length: PROCESSES }, (_, index) => startWorker(index));
  onTestFinished(async () => {
    await Promise.all(workers.map(({ child, done }) => child.kill("SIGKILL") && done));
  });
  const logged = (name) =>
    workers.flatMap((_, index) => linesOf(join(folder, `${index}`))).filter(([step]) => step === name);
  const errors = () => everStarted.map(({ output }) => output.stderr).join("");

  for (let kills = 0, accepted = 0; accepted < MESSAGES || kills < MESSAGES / MESSAGES_PER_KILL; await sleep(150)) {
    expect(errors()).toBe("");
    accepted = logged("accepted").length;
    const index = Math.floor(Math.random() * PROCESSES);
    if (accepted < (kills + 1) * MESSAGES_PER_KILL) continue;
    appendFileSync(join(folder, "claims"), `kill ${workers[index].child.pid}\n`);
    workers[index].child.kill("SIGKILL");
    await workers[index].done;
    workers[index] = startWorker(index);
    kills++;
  }
  writeFileSync(join(folder, "stop"), "");
  await expect.poll(() => workers.every(({ output }) => output.stdout.includes("stopped")), PATIENT).toBe(true);

  const got = () => logged("got").map(([, , message]) => message);
  const lost = () => {
    const received = new Set(got());
    return logged("accepted").filter(([, message]) => !received.has(message));
  };
  await expect.poll(lost, PATIENT).toEqual([]);
  const received = new Set(got());
  expect(received.size).toBe(got().length);
  expect(logged("refused").filter(([, message]) => received.has(message))).toEqual([]);
  expect(logged("refused").filter(([, , code]) => !["not_delivered", "unknown_agent"].includes(code))).toEqual([]);
  const last = new Map();
  const outOfOrder = got().filter((message) => {
    const [route, number] = message.split("#");
    const isLate = last.get(route) >= Number(number);
    last.set(route, Number(number));
    return isLate;
  });
  expect(outOfOrder).toEqual([]);

  const claims = linesOf(join(folder, "claims"));
  expect(claims.filter(([step]) => step === "enter").length).toBeGreaterThan(10);
  expect(overlapsIn(claims)).toEqual([]);
  expect(logged("unclaimed").filter(([, code]) => code !== "claimed")).toEqual([]);
  expect(errors()).toBe("");
});
