import { expect } from "vitest";
import { PATIENT, withPeers } from "./peers.js";
import { tempProject } from "./project.js";

/**
 * A project whose actors answer in process. `answer` gets the message that the model would, parsed, and the launch.
 * `heard` keeps those messages, and `launches` each process.
 */
export function actorProject(answer = ({ payload }) => `<${payload.message}>`, { files, ...options } = {}) {
  const [heard, launches] = [[], []];
  const runner = {
    name: "pi",
    capabilities: ["approvals", "confinement", "thinking", "hostTools", "resume"],
    async start(launch) {
      launches.push(launch);
      launch.learned({ model: launch.model ?? "usual", thinking: launch.thinking ?? "off" });
      const run = async (code) => (await launch.hostTools[0].run({ code }, launch.signal)).text;
      return {
        async ask(text, images) {
          const message = text.startsWith("{") ? JSON.parse(text) : { correction: text };
          heard.push({ ...message, to: launch.name, model: launch.model, thinking: launch.thinking, images });
          launch.spent({ input: 10, cost: 0.5 });
          const reply = await answer(message, { ...launch, run });
          const said = typeof reply === "string" ? reply : JSON.stringify(reply);
          launch.said(said);
          return said;
        },
      };
    },
  };
  const project = withPeers(tempProject(files, { allow: ["agent"], agents: { runners: [runner] }, ...options }));
  return Object.assign(project, { heard, launches, runner });
}

/** A root with one actor, `a`. */
export async function withActor(fields = {}, answer = undefined, options = {}) {
  const project = actorProject(answer, options);
  const root = await project.join("one");
  const actor = await root.agents.create({ name: "a", instructions: "Help.", ...fields });
  return { project, root, actor, agents: root.agents };
}

/** An answer that waits for `open`, if its message is "hold". */
export function holding(answer = ({ payload }) => `<${payload.message}>`) {
  let open: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  const held = async (message, launch) => {
    if (message.payload?.message === "hold") await opened;
    return answer(message, launch);
  };
  return Object.assign(held, { open });
}

export const statusOf = (agents, id = "a") => expect.poll(() => agents.actorStatus({ id }), PATIENT);

/** Has an actor take the message "hold". */
export async function occupy(agents, id = "a") {
  await agents.tell({ id, message: "hold" });
  await statusOf(agents, id).toMatchObject({ status: "running" });
}

export async function repliesOf(agents, id = "a") {
  return (await agents.messages({ id, limit: 100 })).filter(({ direction }) => direction === "out");
}
