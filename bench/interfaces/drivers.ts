// Each way to run a program, driven from outside as its users drive it.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { createFabric } from "fabric-exec";
import { type Fixture, PI_CLI, RUN_THIS } from "./fixture.js";

const CLI = resolve("dist/cli.js");
const SCRIPT = `const fabric = await (await import("${pathToFileURL("dist/index.js")}")).createFabric();
  console.log((await fabric.exec({ code: process.argv[1] })).text);
  await fabric.close();`;

export interface Driver {
  /** The text that the model or the user gets, and how long that took. */
  run(code: string): Promise<{ text: string; ms: number }>;
  close?(): Promise<unknown>;
}

function timed(work: (code: string) => Promise<string>): Driver["run"] {
  return async (code) => {
    const start = performance.now();
    return { text: await work(code), ms: performance.now() - start };
  };
}

function inNewProcess({ cwd, env }: Fixture, args: string[]): Driver {
  const run = (code: string) => promisify(execFile)(process.execPath, [...args, code], { cwd, env });
  return { run: timed(async (code) => (await run(code)).stdout.trimEnd()) };
}

/** The library takes its environment from this process. */
async function library({ cwd }: Fixture): Promise<Driver> {
  const fabric = await createFabric({ cwd });
  return { run: timed(async (code) => (await fabric.exec({ code })).text), close: fabric.close };
}

/** It asks for progress, as Claude Code does. */
async function mcpServer({ cwd, env }: Fixture): Promise<Driver> {
  const client = new Client({ name: "bench", version: "1" });
  await client.connect(new StdioClientTransport({ command: process.execPath, args: [CLI, "mcp"], cwd, env }));
  const run = timed(async (code) => {
    const { content } = await client.callTool({ name: "fabric_exec", arguments: { code } }, { onprogress() {} });
    return content.map((part) => (part.type === "text" ? part.text : "")).join("");
  });
  return { run, close: () => client.close() };
}

/** The time is from Pi's event for the tool's start to that for its end, which leaves out the model. */
function pi({ cwd, env, piArgs }: Fixture): Driver {
  const args = [PI_CLI, "--mode", "rpc", ...piArgs];
  const child = spawn(process.execPath, args, { cwd, env, stdio: ["pipe", "pipe", "inherit"] });
  const closed = once(child, "close");
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return {
    async run(code) {
      child.stdin.write(`${JSON.stringify({ type: "prompt", message: RUN_THIS + code })}\n`);
      let [start, sample] = [0, { text: "Pi did not call the tool.", ms: 0 }];
      for (let line = await lines.next(); !line.done; line = await lines.next()) {
        const now = performance.now();
        const { type, toolName, result } = JSON.parse(line.value);
        if (type === "agent_settled") break;
        if (toolName !== "fabric_exec") continue;
        if (type === "tool_execution_start") start = now;
        if (type === "tool_execution_end") sample = { text: result.content[0].text, ms: now - start };
      }
      return sample;
    },
    close() {
      child.stdin.end();
      return closed;
    },
  };
}

/** The first three stay open between programs. The last two are a process for each, from its start to its exit. */
export const DRIVERS: Record<string, (fixture: Fixture) => Driver | Promise<Driver>> = {
  Library: library,
  "MCP server": mcpServer,
  Pi: pi,
  Script: (fixture) => inNewProcess(fixture, ["--input-type=module", "-e", SCRIPT]),
  CLI: (fixture) => inNewProcess(fixture, [CLI, "run", "-e"]),
};
