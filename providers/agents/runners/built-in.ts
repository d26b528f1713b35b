import { CORE_TOOLS } from "../model/request.js";
import type { Runner } from "../model/runner.js";

const COMMON = ["approvals", "steer", "interrupt", "resume", "thinking"] as const;

/** `assets` is the folder with the built extensions that Pi children load. */
export function builtInRunners(assets: string): Runner[] {
  return [
    {
      name: "pi",
      capabilities: [...COMMON, "confinement", "sandbox", "exactModel", "skills", "seed", "tuning", "hostTools"],
      program: { name: "pi", install: "npm install -g @earendil-works/pi-coding-agent" },
      catalog: async (context) => (await import("./pi/catalog.js")).piCatalog(context),
      start: async (launch) => (await import("./pi/start.js")).startPi(launch, assets),
    },
    {
      name: "claude",
      capabilities: COMMON,
      // An older Claude Code attaches the file of an `@path` in a task, which bypasses approval.
      program: { name: "claude", install: "npm install -g @anthropic-ai/claude-code", minimumVersion: "2.1.248" },
      tools: CORE_TOOLS,
      catalog: async (context) => (await import("./claude/control.js")).claudeCatalog(context),
      start: async (launch) => (await import("./claude/start.js")).startClaude(launch),
    },
  ];
}
