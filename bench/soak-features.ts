// The soak's programs for tasks, peers, actors, Python and the sandbox. Each kind has a Fabric of its own, in one project.
import { deepStrictEqual, match } from "node:assert";
import { createFabric, type Fabric, type FabricOptions, type Runner } from "fabric-exec";

export interface Features {
  /** Each makes one checked run, through `exec`, which gives undefined for a run that a killed worker took. */
  jobs: ((n: number) => Promise<void>)[];
  close(): Promise<void>;
}

type Exec = (
  fabric: Fabric,
  code: string,
  timeoutMs?: number,
) => Promise<Awaited<ReturnType<Fabric["exec"]>> | undefined>;

/** It answers with the number in its message. */
const echoRunner: Runner = {
  name: "pi",
  capabilities: ["approvals", "confinement", "hostTools", "resume", "tuning"],
  start: async () => ({ ask: async (message) => `${/#(\d+)/.exec(message)?.[1]}` }),
};

export async function openFeatures(place: FabricOptions, exec: Exec): Promise<Features> {
  const [sender, receiver, python, confined] = await Promise.all([
    createFabric({
      ...place,
      allow: ["execute", "agent"],
      participant: { name: "sender" },
      agents: { runners: [echoRunner] },
    }),
    createFabric({ ...place, participant: { name: "receiver" } }),
    createFabric({ ...place, config: { executor: { kernel: "python" } } }),
    createFabric({ ...place, allow: ["sandbox"] }),
  ]);
  await sender.call("agents.create", { name: "echo", instructions: "Echo." });
  const mail = new Set<string>();

  async function expectValue(fabric: Fabric, code: string, expected: unknown): Promise<boolean> {
    const outcome = await exec(fabric, code);
    if (outcome) deepStrictEqual(outcome.value, expected, `${code}\n${outcome.text}`);
    return outcome !== undefined;
  }

  async function message(n: number): Promise<void> {
    const code = `await agents.followUp({ id: "${receiver.participant.id}", message: "m${n}" });
      await mesh.put({ key: "k${n}", value: ${n} }); const entry = await mesh.get({ key: "k${n}" });
      await mesh.delete({ key: "k${n}" }); return entry?.value`;
    const isSent = await expectValue(sender, code, n);
    for (const { message } of receiver.takeResults()) mail.add(`${message?.text}`);
    deepStrictEqual(mail.delete(`m${n}`) || !isSent, true, `Message ${n} was lost.`);
  }

  const task = (n: number): string => `const { details } = await pi.bash("echo ${n}; sleep 60", { background: true });
    const id = String(details?.taskId); await tasks.watch({ id, match: "${n}" });
    const { output } = await tasks.get(id); await tasks.stop(id); return output.trim()`;
  return {
    jobs: [
      async (n) => void (await expectValue(sender, task(n), `${n}`)),
      message,
      async (n) => void (await expectValue(sender, `return (await agents.ask("echo", "#${n}")).text`, `${n}`)),
      async (n) =>
        void (await expectValue(
          python,
          `await pi.write("p${n % 97}", "${n}")\nreturn int(await pi.read("p${n % 97}"))`,
          n,
        )),
      async () => match(`${(await exec(python, "while True: pass", 500))?.error?.code}`, /^timed_out$/),
      async (n) => {
        const code = `return (await pi.bash("echo ${n}; test -e ${place.home} || echo hidden")).output`;
        await expectValue(confined, code, `${n}\nhidden\n`);
      },
    ],
    async close() {
      // The process's last Fabric ends the helper that kills orphans, so they close in turn.
      for (const fabric of [sender, receiver, python, confined]) await fabric.close();
    },
  };
}
