// A small agent loop behind the public `Runner` interface, for tests that are not about Pi itself.
// It is JavaScript so that agent-host.mjs can load it on Node 20.
import { exec } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";

const FILE_TOOLS = ["read", "write", "edit", "grep", "find", "ls"];

/** The tools that tests let through the gate. Their output is worded as Pi's, so that a test can run on both. */
const TOOLS = {
  read: ({ path }) => readFileSync(path, "utf8"),
  ls: ({ path }) => readdirSync(path).join("\n") || "(empty directory)",
  write({ path, content }) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    return `Successfully wrote ${path}`;
  },
  bash: async ({ command }, { cwd, env, signal }) => (await promisify(exec)(command, { cwd, env, signal })).stdout,
};

async function runTool(name, input, launch, signal) {
  const hostTool = launch.hostTools.find((tool) => tool.name === name);
  if (hostTool) return (await hostTool.run(input, signal)).text;
  if (name === "bash" && launch.shell) return (await launch.shell.run(input, signal)).text;
  const isFileTool = FILE_TOOLS.includes(name);
  const args = isFileTool ? { ...input, path: resolve(launch.cwd, input.path ?? ".") } : input;
  await launch.judge(isFileTool || name === "bash" ? `pi.${name}` : `extensions.${name}`, args, signal);
  return TOOLS[name](args, launch);
}

/** The scripted model streams a whole message, its finish reason, and its usage. */
async function complete(baseUrl, request, signal) {
  const response = await fetch(`${baseUrl}/chat/completions`, {
    method: "POST",
    body: JSON.stringify(request),
    signal,
  });
  const text = await response.text();
  if (!response.ok) throw new Error(text);
  const [first, , last] = text.match(/(?<=^data: )\{.*/gm).map((event) => JSON.parse(event));
  const { prompt_tokens: input, completion_tokens: output } = last.usage;
  return { message: first.choices[0].delta, usage: { input, output, cost: (input + 2 * output) / 1e6 } };
}

function startConversation(launch, baseUrl) {
  const file = join(launch.folder, "messages.json");
  const messages = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : [];
  const names = [...(launch.tools ?? [...FILE_TOOLS, "bash"]), ...launch.hostTools.map(({ name }) => name)];
  const tools = names.map((name) => ({ type: "function", function: { name } }));
  const unread = [];
  let interruption;

  function append(message) {
    messages.push(message);
    writeFileSync(file, JSON.stringify(messages));
  }

  async function turn(signal) {
    for (const content of unread.splice(0)) append({ role: "user", content });
    const { message, usage } = await complete(baseUrl, { messages, tools }, signal);
    append(message);
    launch.spent(usage);
    launch.said(message.content ?? "");
    for (const { function: call } of message.tool_calls ?? []) {
      const input = JSON.parse(call.arguments);
      launch.toolStarted(call.name, input);
      const content = await runTool(call.name, input, launch, signal).catch((error) => error.message);
      signal.throwIfAborted();
      launch.toolEnded(content);
      append({ role: "tool", content });
    }
    return message;
  }

  return {
    async ask(text) {
      interruption = new AbortController();
      const signal = AbortSignal.any([interruption.signal, launch.signal]);
      unread.push(text);
      for (;;) {
        const message = await turn(signal);
        if (!message.tool_calls && unread.length === 0) return message.content ?? "";
      }
    },
    steer: (text) => unread.push(text),
    interrupt: () => interruption.abort(),
  };
}

/** It takes the name `pi`, which is the default runner and the one that rlm.query names. */
export function inProcessRunner(baseUrl) {
  return {
    name: "pi",
    capabilities: ["approvals", "confinement", "sandbox", "steer", "interrupt", "resume", "thinking", "hostTools"],
    start: async (launch) => startConversation(launch, baseUrl),
  };
}
