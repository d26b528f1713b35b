import { execFileSync } from "node:child_process";
import { onTestFinished } from "vitest";
import { piEnvironment } from "./pi.js";
import { tempProject } from "./project.js";
import { messageText, startScriptedModel } from "./scripted-model.js";

export const call = (name, args) => ({ toolCalls: [{ name, arguments: args }] });
export const program = (code) => call("fabric_exec", { code });
export const HANG = { delayMs: 600_000 };

const textsOf = (request, ...roles) => request.messages.filter(({ role }) => roles.includes(role)).map(messageText);
export const userTexts = (request) => textsOf(request, "user");
export const toolResults = (request) => textsOf(request, "tool");
export const systemText = (request) => textsOf(request, "system", "developer").join("\n");
export const toolNames = (request) => (request.tools ?? []).map((tool) => tool.function.name).sort();

/** Answers with the results of all its tool calls, as a JSON array. */
export const reportResults = (request) => ({ text: JSON.stringify(toolResults(request)) });

/** A reply that waits for `open`. */
export function gated(reply) {
  const { promise, resolve } = Promise.withResolvers();
  return Object.assign(() => promise.then(() => reply), { open: resolve });
}

/** `scripts` gives, for a user's message, the model's replies in turn. Any other message is echoed. */
export function following(scripts) {
  return async (request) => {
    const at = request.messages.findLastIndex(({ role }) => role === "user");
    const message = messageText(request.messages[at]);
    const step = request.messages.slice(at).filter(({ role }) => role === "assistant").length;
    const reply = scripts[message]?.[step] ?? { text: `heard: ${message}` };
    return { usage: { input: 1000, output: 500 }, ...(typeof reply === "function" ? await reply(request) : reply) };
  };
}

const agentActions = (project) =>
  new Proxy({}, { get: (_, name) => async (args) => (await project.fabric()).call(`agents.${name}`, args) });

/** A project whose children are real Pi. Each of their model calls costs $0.002. */
export async function agentProject(scripts = {}, { files = {}, settings, agents, ...options } = {}) {
  const model = await startScriptedModel(following(scripts));
  onTestFinished(() => model.close());
  const fabricOptions = { allow: ["agent"], ...options };
  const project = tempProject(files, fabricOptions);
  project.env = piEnvironment(project, model.baseUrl, settings);
  fabricOptions.agents = { env: project.env, ...agents };
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.test"];
  return Object.assign(project, {
    requests: model.requests,
    requestsFor: (task) => model.requests.filter((request) => userTexts(request).includes(task)),
    agents: agentActions(project),
    git: (args, cwd = project.cwd) =>
      execFileSync("git", [...identity, ...args], { cwd, env: project.env, encoding: "utf8" }).trim(),
  });
}

/** A project whose children answer at once, with no process. `launches` keeps what each was given. */
export function echoProject(files = {}, { answer = (task) => `<${task}>`, ...options } = {}) {
  const launches = [];
  const runner = {
    name: "pi",
    capabilities: ["approvals", "confinement", "thinking", "skills", "tuning", "hostTools", "resume"],
    start: async (launch) => ({
      async ask(task) {
        launches.push({ ...launch, task });
        return answer(task, launch);
      },
    }),
  };
  const fabricOptions = { allow: ["agent"], ...options };
  const project = tempProject(files, fabricOptions);
  fabricOptions.agents = { env: project.env, runners: [runner] };
  return Object.assign(project, { launches, agents: agentActions(project) });
}
