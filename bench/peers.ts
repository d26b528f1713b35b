// Times messages between two processes, shared keys and topics, all through the gate, and the cost of an idle peer.
// Usage: npm run bench:peers
import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createFabric, type Fabric } from "fabric-exec";

const [role = "sender", root = mkdtempSync(join(tmpdir(), "fabric-bench-"))] = process.argv.slice(2);
const IDLE_MS = 10_000;
const CALLS = 1000;
mkdirSync(join(root, "workspace"), { recursive: true });
const fabric: Fabric = await createFabric({
  cwd: join(root, "workspace"),
  home: join(root, "home"),
  allow: ["agent"],
  participant: { name: role },
  onResultWaiting: () => fabric.takeResults(),
});

async function start(otherRole: string): Promise<ChildProcess> {
  const child = fork(process.argv[1] as string, [otherRole, root]);
  await once(child, "message");
  return child;
}

/** Runs one program that makes `call` in turn, and prints what each took as the gate recorded it. */
async function time(title: string, call: string): Promise<void> {
  const { calls, text, error } = await fabric.exec({ code: `for (let n = 0; n < ${CALLS}; n++) await ${call};` });
  if (error) throw new Error(text);
  const times = calls.map(({ durationMs }) => durationMs).sort((a, b) => a - b);
  console.log(`| ${title} | ${times[CALLS * 0.5]} | ${times[CALLS * 0.95]} |`);
}

async function timeAll(condition: string): Promise<void> {
  await time(`\`agents.steer\`, ${condition}`, 'agents.steer("receiver", "hello " + n)');
  await time(`\`mesh.put\`, ${condition}`, 'mesh.put("key/" + (n % 10), { n })');
  await time(`\`mesh.publish\`, ${condition}`, 'mesh.publish("topic", "event " + n)');
}

if (role === "receiver") {
  process.on("message", () => process.send?.(process.cpuUsage())).send?.("ready");
} else if (role === "writer") {
  process.send?.("ready");
  const code = 'await pi.write("large", String(Math.random()).repeat(500_000))';
  for (;;) await fabric.exec({ code });
} else {
  const receiver = await start("receiver");
  console.log("| In ms | Median | p95 |\n| --- | ---: | ---: |");
  await timeAll("10 keys");
  for (let part = 0; part < 10; part++) {
    const many = `Array.from({ length: 10_000 }, (_, n) => [mesh.put("many/${part}/" + n, n), mesh.publish("many", "" + n)])`;
    const { error, text } = await fabric.exec({ code: `await Promise.all(${many}.flat())` });
    if (error) throw new Error(text);
  }
  await timeAll("100,000 keys and events");
  const writer = await start("writer");
  await timeAll("beside 9 MB writes");
  writer.kill();

  async function cpuMs(): Promise<number> {
    receiver.send("cpu");
    const [{ user, system }] = await once(receiver, "message");
    return (user + system) / 1000;
  }
  await sleep(IDLE_MS);
  const before = await cpuMs();
  await sleep(IDLE_MS);
  console.log(`\nAn idle peer used ${((await cpuMs()) - before).toFixed(1)} ms of CPU in ${IDLE_MS / 1000} s.`);
  receiver.kill();
  await fabric.close();
  rmSync(root, { recursive: true, force: true });
}
