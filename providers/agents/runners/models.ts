import { FabricError } from "../../../guest-types/errors.js";
import { listNames, suggestName } from "../../../platform/values/nearest-name.js";
import type { ModelInfo } from "../model/report.js";
import type { AgentRequest } from "../model/request.js";
import { THINKING_LEVELS, type ThinkingLevel } from "../model/thinking.js";
import { type RunnerTable, requireCapability } from "./runner-table.js";

/** The name that asks for the caller's model. */
const INHERIT_MODEL = /^inherit$/i;
const DATED_ID = /-\d{8}$/;

interface ModelChoice {
  /** Undefined stands for the caller's model. */
  model?: string;
  thinking?: ThinkingLevel;
}

/** Pi's preference: the lowest rank, then an id without a date, then the id that sorts last. */
function byPreference(a: ModelInfo, b: ModelInfo): number {
  const dated = ({ id }: ModelInfo): number => Number(DATED_ID.test(id));
  return (a.rank ?? 0) - (b.rank ?? 0) || dated(a) - dated(b) || b.id.localeCompare(a.id);
}

/** Gives the preferred model whose id or name has `part` in it, once for each provider that lists that id. */
function preferred(part: string, models: ModelInfo[]): ModelInfo[] {
  const found = models.filter(({ id, name }) => [id, name].some((text) => part && text.toLowerCase().includes(part)));
  const [best] = found.sort(byPreference);
  return found.filter(({ id }) => id === best?.id);
}

/** The steps are those of Pi's `--model`, but for the last, which also finds a provider's only model. */
function candidates(wanted: string, models: ModelInfo[]): ModelInfo[] {
  const lower = wanted.trim().toLowerCase();
  const provider = models.find((model) => lower.startsWith(`${model.provider.toLowerCase()}/`))?.provider;
  const ofProvider = models.filter((model) => model.provider === provider);
  const steps = [
    models.filter(({ key }) => key === wanted),
    models.filter(({ key }) => key.toLowerCase() === lower),
    ofProvider.filter(({ id }) => id.toLowerCase() === lower),
    preferred(lower.slice(`${provider}/`.length), ofProvider),
    models.filter(({ id }) => id.toLowerCase() === lower),
    preferred(lower, models),
    models.filter(({ key }) => lower !== "" && key.toLowerCase().includes(lower)),
  ];
  return steps.find((found) => found.length > 0) ?? [];
}

/** Tries `wanted` whole, since an id may have a colon, and then without a suffix such as `:high`. */
function withSuffix(wanted: string, find: (name: string) => ModelChoice | undefined): ModelChoice | undefined {
  const whole = find(wanted);
  const thinking = THINKING_LEVELS.find((level) => wanted.endsWith(`:${level}`));
  if (whole || !thinking) return whole;
  const choice = find(wanted.slice(0, -thinking.length - 1));
  return choice && { ...choice, thinking };
}

function aliasAdvice(name: string): string {
  return `say what ${JSON.stringify(name)} means in the setting models.aliases`;
}

function findModel(wanted: string, models: ModelInfo[]): ModelChoice | undefined {
  if (INHERIT_MODEL.test(wanted)) return {};
  const keys = candidates(wanted, models).map(({ key }) => key);
  if (keys.length <= 1) return keys[0] === undefined ? undefined : { model: keys[0] };
  throw new FabricError("unknown_model", `The model "${wanted}" could mean ${listNames(keys)}.`, {
    hint: `Give the whole key, or ${aliasAdvice(wanted)}.`,
  });
}

function unknownModel(message: string, wanted: string, models: ModelInfo[], advice = ""): FabricError {
  const keys = models.map(({ key }) => key);
  const suggestion = suggestName(wanted, keys, "The models are");
  const hint = suggestion ? suggestion + advice : "The runner has no model with credentials.";
  return new FabricError("unknown_model", message, { hint });
}

/** Picks one listed model, and never another in its place. Pi itself would send an unknown id on. */
export function resolveModel(wanted: string, models: ModelInfo[], aliases: Record<string, string>): ModelChoice {
  const choice = withSuffix(wanted, (name) => {
    const [, target] = Object.entries(aliases).find(([alias]) => alias.toLowerCase() === name.toLowerCase()) ?? [];
    if (target === undefined) return findModel(name, models);
    const aliased = withSuffix(target, (meant) => findModel(meant, models));
    if (aliased) return aliased;
    throw unknownModel(`models.aliases maps "${name}" to "${target}", which is no available model.`, target, models);
  });
  if (choice) return choice;
  const advice = ` Name one of them, or ${aliasAdvice(wanted)}: a model, or "inherit" for the caller's.`;
  throw unknownModel(`No available model is "${wanted}".`, wanted, models, advice);
}

function exactModel(wanted: string, models: ModelInfo[]): ModelChoice {
  if (models.some(({ key }) => key === wanted)) return { model: wanted };
  throw unknownModel(`No available model is exactly "${wanted}".`, wanted, models);
}

/** Looks the model up if its runner has a catalog. A field with no value is left out. */
export async function resolveChoice(
  wanted: Pick<AgentRequest, "model" | "thinking" | "modelMatch">,
  runnerName: string | undefined,
  runners: RunnerTable,
): Promise<ModelChoice> {
  if (wanted.model === undefined && wanted.thinking === undefined) return {};
  const runner = runners.require(runnerName);
  if (wanted.thinking) requireCapability(runner, "thinking", "`thinking`");
  let choice: ModelChoice = INHERIT_MODEL.test(wanted.model ?? "") ? {} : { model: wanted.model };
  if (wanted.model !== undefined && runner.capabilities.includes("exactModel")) {
    const { models } = await runners.catalog(runner);
    choice = wanted.modelMatch
      ? exactModel(wanted.model, models)
      : resolveModel(wanted.model, models, runners.modelAliases);
  }
  const { model } = choice;
  const { thinking = choice.thinking } = wanted;
  return { ...(model !== undefined && { model }), ...(thinking && { thinking }) };
}
