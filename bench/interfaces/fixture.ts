// A scratch workspace and home, and a Pi whose only model is on the loopback interface.
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import { writeHistory } from "../memory-history.js";

export const [FILES, LINES_PER_FILE, CONVERSATIONS] = [1000, 40, 50];
/** The model answers a prompt that starts with this by running the rest of it. It answers anything else with "done". */
export const RUN_THIS = "Run this: ";
export const PI_CLI = resolve("node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js");

const EXTENSION = `export default (pi) => pi.registerTool({
  name: "shout", label: "shout", description: "Upper case.",
  parameters: { type: "object", properties: { text: { type: "string" } }, required: ["text"] },
  execute: async (_, { text }) => ({ content: [{ type: "text", text: text.toUpperCase() }] }),
});`;

export interface Fixture {
  cwd: string;
  /** The whole environment of every process. */
  env: Record<string, string>;
  /** For Pi as the host: the extensions, and the workspace's MCP server, which children do not start. */
  piArgs: string[];
  close(): void;
}

function chunkFor({ messages }: { messages: { content: string | { text: string }[] }[] }): object {
  const texts = messages.map(({ content }) => (typeof content === "string" ? content : (content?.[0]?.text ?? "")));
  // The other interfaces are Pi's peers, and a notice of them follows the prompt.
  const text = texts.findLast((one) => !one.startsWith("<fabric-peers>")) ?? "";
  if (!text.startsWith(RUN_THIS)) return { delta: { content: "done" }, finish_reason: "stop" };
  const call = { name: "fabric_exec", arguments: JSON.stringify({ code: text.slice(RUN_THIS.length) }) };
  const toolCalls = [{ index: 0, id: `call_${messages.length}`, type: "function", function: call }];
  return { delta: { tool_calls: toolCalls }, finish_reason: "tool_calls" };
}

export async function createFixture(): Promise<Fixture> {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "fabric-bench-")));
  const write = (path: string, content: string | object): string => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), typeof content === "string" ? content : JSON.stringify(content), { mode: 0o755 });
    return join(root, path);
  };
  for (let file = 0; file < FILES; file++) {
    const lines = Array.from({ length: LINES_PER_FILE }, (_, line) => `const v${file}_${line} = ${line};\n`);
    write(`workspace/src/${file}.ts`, lines.join(""));
  }
  write("workspace/big.log", `first\n${"a line of a long log, with one é\n".repeat(150_000)}last`);
  writeHistory(join(root, "agent/sessions"), CONVERSATIONS);

  const model = createServer(async (request, response) => {
    // A GET is for the jobs of `fetch`, and its path is the size of the answer.
    if (request.method === "GET") return void response.end("a".repeat(Number(request.url?.slice(1))));
    const choices = [{ index: 0, ...chunkFor((await json(request)) as never) }];
    response
      .writeHead(200, { "content-type": "text/event-stream" })
      .end(`data: ${JSON.stringify({ choices })}\n\ndata: [DONE]\n\n`);
  });
  await once(model.listen(0, "127.0.0.1"), "listening");
  const baseUrl = `http://127.0.0.1:${(model.address() as AddressInfo).port}/v1`;
  write("workspace/url.txt", new URL(baseUrl).origin);
  const scripted = { baseUrl, api: "openai-completions", apiKey: "unused", models: [{ id: "main" }] };
  write("agent/models.json", { providers: { scripted } });
  write("agent/settings.json", { defaultProvider: "scripted", defaultModel: "main", compaction: { enabled: false } });
  write("bin/pi", `#!/bin/sh\nexec "${process.execPath}" "${PI_CLI}" "$@"\n`);

  const args = [resolve("node_modules/@modelcontextprotocol/server-everything/dist/index.js")];
  const servers = { everything: { command: process.execPath, args } };
  const approvals = { execute: "allow", network: "allow", agent: "allow", outside: "allow" };
  write("home/config.json", { mcp: { servers }, approvals });
  write("workspace/.pi/mcp.json", { mcpServers: servers });

  return {
    cwd: join(root, "workspace"),
    env: {
      PATH: `${join(root, "bin")}:/usr/bin:/bin`,
      HOME: root,
      FABRIC_EXEC_HOME: join(root, "home"),
      PI_CODING_AGENT_DIR: join(root, "agent"),
      PI_OFFLINE: "1",
    },
    piArgs: ["--approve", "--no-session", "-e", resolve("."), "-e", write("shout.ts", EXTENSION)],
    close() {
      model.close().closeAllConnections();
      rmSync(root, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}
