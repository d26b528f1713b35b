import type { AgentDependencies } from "../dependencies.js";
import { CORE_TOOLS } from "../model/request.js";
import type { Runner } from "../model/runner.js";

const COMMON = ["approvals", "steer", "interrupt", "resume", "thinking"] as const;

/** The settings are read on each use, since they may change between runs. */
function vedaRunner(services: AgentDependencies): Runner {
  const settings = () => services.config.agents.veda;
  return {
    name: "veda",
    capabilities: ["thinking", "persona"],
    answersOnce: true,
    tools: CORE_TOOLS,
    get program() {
      return { name: settings().binary, install: "npm install -g veda-ts" };
    },
    get whyNoToolList() {
      const { backend } = settings();
      return backend === "pi" ? undefined : `Veda enforces one only on the backend "pi", and this is "${backend}".`;
    },
    start: async (launch) => (await import("./veda.js")).startVeda(launch, settings()),
  };
}

export function builtInRunners(services: AgentDependencies): Runner[] {
  return [
    {
      name: "pi",
      capabilities: [
        ...COMMON,
        "confinement",
        "sandbox",
        "exactModel",
        "skills",
        "seed",
        "tuning",
        "hostTools",
        "compact",
        "handoff",
      ],
      program: { name: "pi", install: "npm install -g @earendil-works/pi-coding-agent" },
      catalog: async (context) => (await import("./pi/catalog.js")).piCatalog(context, services.assets),
      start: async (launch) => (await import("./pi/start.js")).startPi(launch, services.assets),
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
    vedaRunner(services),
  ];
}
