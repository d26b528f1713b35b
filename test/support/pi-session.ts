// Real Pi with this package installed, driven by a model that plays back a list of replies.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { PI_CLI, piEnvironment } from "./pi.js";
import { ROOT, start, tempProject, writeFiles } from "./project.js";
import { messageText, startScriptedModel } from "./scripted-model.js";

export const PATIENT = { timeout: 20_000 };

export function program(code, more = {}) {
  return { toolCalls: [{ name: "fabric_exec", arguments: { code, ...more } }] };
}

/** The source of an extension, from the body of its factory. */
function extensionSource(body) {
  return `import * as agent from "@earendil-works/pi-coding-agent";
import { appendFileSync, existsSync, writeFileSync } from "node:fs";
const text = (text, more) => ({ content: [{ type: "text", text }], details: undefined, ...more });
const fields = (properties, required = []) => ({ type: "object", properties, required });
export default function (pi) { ${body} }`;
}

/**
 * `before` and `after` are the bodies of other extensions that load before and after Fabric's. `config` is Fabric's,
 * `settings` Pi's, and `agentFiles` go into Pi's folder. `respond` may answer a request, such as a child's, in place of the list.
 */
export async function piProject({
  files,
  before,
  after,
  config,
  settings,
  agentFiles = {},
  packages = [ROOT],
  command: [file, ...leading] = [process.execPath, PI_CLI],
  respond,
} = {}) {
  const project = tempProject(files);
  const replies = [];
  const model = await startScriptedModel((request) => respond?.(request) ?? replies.shift() ?? { text: "Done." });
  onTestFinished(() => model.close());
  const extension = (name, body) => {
    if (body) writeFiles(project.root, { [`${name}/index.ts`]: extensionSource(body) });
    return body ? [join(project.root, `${name}/index.ts`)] : [];
  };
  const all = [...extension("before", before), ...packages, ...extension("after", after)];
  const env = piEnvironment(project, model.baseUrl, { packages: all, ...settings });
  writeFiles(env.PI_CODING_AGENT_DIR, agentFiles);
  if (config) writeFiles(project.home, { "config.json": JSON.stringify(config) });
  const options = { cwd: project.cwd, env };

  function cli(args) {
    const { child, done } = start(file, [...leading, ...args], options);
    onTestFinished(() => void child.kill("SIGKILL"));
    return done;
  }

  /** What the model has been told in the latest request, by role. */
  const heard = (role) => (model.requests.at(-1)?.messages ?? []).filter((m) => m.role === role).map(messageText);

  async function print(script, flags = []) {
    replies.push(...script);
    return { ...(await cli([...flags, "-p", "Go."])), results: heard("tool") };
  }

  /** `answer` gets each dialog, and gives the fields of the response, or nothing to leave it open. */
  function rpc({ flags = [], answer = () => undefined } = {}) {
    const child = spawn(file, [...leading, "--mode", "rpc", ...flags], options);
    const closed = once(child, "close");
    onTestFinished(async () => {
      child.kill("SIGTERM");
      await closed;
    });
    const events = [];
    const send = (command) => child.stdin.write(`${JSON.stringify(command)}\n`);
    let rest = "";
    child.stderr.resume();
    child.stdout.setEncoding("utf8").on("data", (chunk) => {
      const lines = (rest + chunk).split("\n");
      rest = lines.pop();
      for (const event of lines.map((line) => JSON.parse(line))) {
        events.push(event);
        const response = ["select", "confirm"].includes(event.method) && answer(event);
        if (response) send({ type: "extension_ui_response", id: event.id, ...response });
      }
    });
    const ofType = (type) => events.filter((event) => event.type === type);
    const settled = (count) => expect.poll(() => ofType("agent_settled").length, PATIENT).toBeGreaterThanOrEqual(count);
    return {
      child,
      events,
      send,
      ofType,
      settled,
      requested: (method) => events.filter((event) => event.method === method),
      /** The whole results of `fabric_exec`, with their details. */
      results: () => ofType("tool_execution_end").filter(({ toolName }) => toolName === "fabric_exec"),
      async prompt(...script) {
        const count = ofType("agent_settled").length;
        replies.push(...script);
        send({ type: "prompt", message: "Go." });
        await settled(count + 1);
        return heard("tool").at(-1);
      },
      async command(message) {
        const count = ofType("response").length;
        send({ type: "prompt", message });
        await expect.poll(() => ofType("response").length, PATIENT).toBeGreaterThan(count);
      },
    };
  }

  return {
    ...project,
    env,
    model,
    replies,
    heard,
    cli,
    print,
    rpc,
    declared: () => model.requests.at(-1).tools?.map((tool) => tool.function.name) ?? [],
    /** The text that one program gives the model. */
    async run(code, flags) {
      const { results, stderr } = await print([program(code)], flags);
      expect(stderr).toBe("");
      return results[0];
    },
  };
}

/** Code that returns what an expression gives, or the error that it throws, as JSON. */
export function attempts(...expressions) {
  const calls = expressions.map(
    (call) => `out.push(await ${call}.catch((e) => ({ code: e.code, message: e.message, exitCode: e.exitCode })));`,
  );
  return `const out: unknown[] = [];\n${calls.join("\n")}\nreturn JSON.stringify(out);`;
}
