// Session files in Pi's format, and a project whose Fabric finds only those.
import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import { tempProject } from "./project.js";

let serial = 0;

export const user = (content) => ({ role: "user", content });
export const toolResult = (toolName, text, more = {}) => ({
  role: "toolResult",
  toolName,
  content: [{ type: "text", text }],
  isError: false,
  ...more,
});

export function useAgentDir(agentDir) {
  vi.stubEnv("PI_CODING_AGENT_DIR", agentDir);
  vi.stubEnv("PI_CODING_AGENT_SESSION_DIR", "");
  onTestFinished(() => void vi.unstubAllEnvs());
}

export function memoryProject(options = {}) {
  const project = tempProject({}, options);
  const agentDir = join(project.root, ".pi/agent");
  useAgentDir(agentDir);
  const call = async (ref, args) => (await project.fabric()).call(ref, args);

  /** A message may be a string, which the user then says, or hold fields of its `line`. */
  function conversation(messages, { id = `s${++serial}-id`, cwd = project.cwd, folder } = {}) {
    const file = join(
      folder ?? join(agentDir, "sessions", `-${cwd.replaceAll("/", "-")}--`),
      `${++serial}_${id}.jsonl`,
    );
    const ids = [];
    const timestamp = () => new Date(Date.UTC(2025, 0, 1) + ++serial * 1000).toISOString();
    const lineOf = (given) => {
      const { line, ...message } = typeof given === "string" ? user(given) : given;
      const entry = { type: "message", id: `e${++serial}`, parentId: ids.at(-1) ?? null, timestamp: timestamp() };
      ids.push(entry.id);
      return `${JSON.stringify({ ...entry, message, ...line })}\n`;
    };
    mkdirSync(dirname(file), { recursive: true });
    const header = JSON.stringify({ type: "session", version: 3, id, timestamp: timestamp(), cwd });
    writeFileSync(file, `${header}\n${messages.map(lineOf).join("")}`);
    return { id, file, ids, lineOf, append: (...more) => appendFileSync(file, more.map(lineOf).join("")) };
  }

  const recall = (args) => call("memory.recall", args);
  return {
    ...project,
    agentDir,
    conversation,
    call,
    recall,
    follow: (pointer) => call("tools.call", pointer),
    /** The snippets of a search that must not fail. */
    async find(query, more = {}) {
      const { hits, error } = await recall({ query, pageSize: 100, ...more });
      expect(error).toBeUndefined();
      return hits.map(({ snippet }) => snippet);
    },
  };
}
