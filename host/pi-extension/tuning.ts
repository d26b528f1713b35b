// The extension that gives a Pi child its definition's `ai` and `session` settings. Pi has no flags for them, and its
// RPC commands would save them in the user's settings, so they are set on the child's session object.
import { readFileSync } from "node:fs";
import { AgentSession, type ExtensionAPI, SettingsManager } from "@earendil-works/pi-coding-agent";
import { isRecord } from "../../guest-types/json-schema.js";
import type { Tuning } from "../../providers/agents/model/tuning.js";
import {
  CHANNEL,
  GUARD_CONFIG_VARIABLE,
  type GuardConfig,
  type GuardNotice,
} from "../../providers/agents/runners/pi/guard-protocol.js";

type Tree = Record<string, unknown>;

function inCamelCase(tree: object, isDeep: boolean): Tree {
  return Object.fromEntries(
    Object.entries(tree).map(([key, value]) => [
      key.replace(/_(\w)/g, (_, letter: string) => letter.toUpperCase()),
      isDeep && isRecord(value) ? inCamelCase(value, true) : value,
    ]),
  );
}

function withProviderSettings(payload: Tree, provider: string | undefined, settings: Tuning["providers"] = {}): Tree {
  const { anthropic, openrouter, vercel_ai_gateway: gateway } = settings;
  if (provider === "openrouter" && openrouter?.routing)
    return { ...payload, provider: { ...Object(payload.provider), ...openrouter.routing } };
  if (provider === "vercel-ai-gateway" && gateway?.routing)
    return { ...payload, providerOptions: { ...Object(payload.providerOptions), gateway: gateway.routing } };
  if (provider !== "anthropic" || !anthropic) return payload;
  const betas = [...new Set([...((payload.betas as string[]) ?? []), ...(anthropic.betas ?? [])])];
  return { ...payload, ...anthropic, betas: betas.length > 0 ? betas : undefined };
}

function tuneAgent({ agent, sessionId }: AgentSession, { options = {}, session = {} }: Tuning): void {
  agent.steeringMode = session.steering_mode ?? agent.steeringMode;
  agent.followUpMode = session.follow_up_mode ?? agent.followUpMode;
  agent.toolExecution = session.tool_execution ?? agent.toolExecution;
  const stream = agent.streamFunction;
  // A request for a compaction summary has another session id, and keeps its own limits.
  agent.streamFunction = (model, context, given) =>
    stream(model, context, given?.sessionId === sessionId ? { ...given, ...inCamelCase(options, false) } : given);
}

export default function tune(pi: ExtensionAPI): void {
  const { tuning = {} }: GuardConfig = JSON.parse(readFileSync(process.env[GUARD_CONFIG_VARIABLE] as string, "utf8"));
  const { tool_execution: _, ...settings } = tuning.session ?? {};
  const { bindExtensions, prompt } = AgentSession.prototype;
  let isTuned = false;

  AgentSession.prototype.bindExtensions = function (...args) {
    tuneAgent(this, tuning);
    isTuned = true;
    return bindExtensions.apply(this, args);
  };
  // Pi forgets overrides whenever it saves a setting.
  AgentSession.prototype.prompt = function (...args) {
    this.settingsManager.applyOverrides(inCamelCase(settings, true));
    return prompt.apply(this, args);
  };
  // Pi passes this setting to the read tool before an extension can reach the session.
  const autoResize = settings.images?.auto_resize;
  if (autoResize !== undefined) SettingsManager.prototype.getImageAutoResize = () => autoResize;

  pi.on("before_provider_request", ({ payload }, { model }) =>
    withProviderSettings(payload as Tree, model?.provider, tuning.providers),
  );
  pi.on("session_start", (_event, { ui }) => {
    if (isTuned) ui.notify(CHANNEL + JSON.stringify({ kind: "tuned" } satisfies GuardNotice));
  });
}
