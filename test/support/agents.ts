import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { describe, onTestFinished } from "vitest";
import { inProcessRunner } from "./in-process-runner.mjs";
import { describeWithPi, piEnvironment } from "./pi.js";
import { ROOT, start, tempProject } from "./project.js";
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
  let open: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return Object.assign(() => opened.then(() => reply), { open });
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

/** `runnersFor` gets the model's address, and gives the runners that replace the built-in ones. */
async function scriptedProject(runnersFor, scripts = {}, { files = {}, settings, agents, ...options } = {}) {
  const model = await startScriptedModel(following(scripts));
  onTestFinished(() => model.close());
  const fabricOptions = { allow: ["agent"], ...options };
  const project = tempProject(files, fabricOptions);
  project.env = piEnvironment(project, model.baseUrl, settings);
  fabricOptions.agents = { env: project.env, runners: runnersFor(model.baseUrl), ...agents };
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.test"];
  return Object.assign(project, {
    modelUrl: model.baseUrl,
    requests: model.requests,
    requestsFor: (task) => model.requests.filter((request) => userTexts(request).includes(task)),
    agents: agentActions(project),
    git: (args, cwd = project.cwd) =>
      execFileSync("git", [...identity, ...args], { cwd, env: project.env, encoding: "utf8" }).trim(),
  });
}

/** A project whose children are real Pi. Each model call costs $0.002. `startHost` runs a program in another process. */
export async function agentProject(scripts, options) {
  const project = await scriptedProject(() => [], scripts, options);
  return Object.assign(project, { startHost: (code) => project.startCli(["run", "--allow", "agent", "-e", code]) });
}

/** Like `agentProject`, but its children run in their host's process, so it needs no Pi. */
export async function inProcessProject(scripts, options) {
  const project = await scriptedProject((baseUrl) => [inProcessRunner(baseUrl)], scripts, options);
  function startHost(code) {
    const args = [join(ROOT, "test/support/agent-host.mjs"), project.modelUrl, code];
    const host = start(process.execPath, args, { cwd: project.cwd, env: project.env });
    onTestFinished(() => void host.child.kill("SIGKILL"));
    return host;
  }
  return Object.assign(project, { startHost });
}

/** Makes a project of the kinds above a Git repository with one commit, "Start". */
export function committed(project) {
  project.git(["init", "-q"]);
  project.git(["add", "."]);
  project.git(["commit", "-qm", "Start", "--allow-empty"]);
  return project;
}

/** For tests of the host that also cover Pi's runner or guard. `body` gets the function that makes a project. */
export function describeWithEachRunner(name, body) {
  describe(`${name}, in process`, () => body(inProcessProject));
  describeWithPi(`${name}, in Pi`, () => body(agentProject));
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
