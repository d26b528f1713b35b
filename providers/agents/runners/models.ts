import { FabricError } from "../../../guest-types/errors.js";
import { listNames, suggestName } from "../../../platform/values/nearest-name.js";
import type { ModelInfo } from "../model/report.js";
import type { AgentRequest } from "../model/request.js";
import { THINKING_LEVELS, type ThinkingLevel } from "../model/thinking.js";
import { type RunnerTable, requireCapability } from "./runner-table.js";

function candidates(wanted: string, models: ModelInfo[]): string[] {
  const lower = wanted.toLowerCase();
  const tests: ((model: ModelInfo) => boolean)[] = [
    ({ key }) => key === wanted,
    ({ key, id, name }) => [key, id, name].some((text) => text.toLowerCase() === lower),
    ({ key }) => lower !== "" && key.toLowerCase().includes(lower),
  ];
  return (tests.map((test) => models.filter(test)).find((found) => found.length > 0) ?? []).map(({ key }) => key);
}

/** Picks one listed model. Pi itself would send an unknown id on, and would guess among several matches. */
export function resolveModel(
  wanted: string,
  models: ModelInfo[],
  exact: boolean,
): { model: string; thinking?: ThinkingLevel } {
  const keys = models.map(({ key }) => key);
  const matches = exact ? keys.filter((key) => key === wanted).slice(0, 1) : candidates(wanted, models);
  if (matches.length > 1) {
    const message = `The model "${wanted}" could mean ${listNames(matches)}.`;
    throw new FabricError("unknown_model", message, { hint: "Give the whole key." });
  }
  const [model] = matches;
  if (model !== undefined) return { model };
  const thinking = exact ? undefined : THINKING_LEVELS.find((level) => wanted.endsWith(`:${level}`));
  if (thinking) return { ...resolveModel(wanted.slice(0, -thinking.length - 1), models, false), thinking };
  throw new FabricError("unknown_model", `No available model is ${exact ? "exactly " : ""}"${wanted}".`, {
    hint: suggestName(wanted, keys, "The models are") || "The runner has no model with credentials.",
  });
}

/** Looks the model up if its runner has a catalog. A field with no value is left out. */
export async function resolveChoice(
  wanted: Pick<AgentRequest, "model" | "thinking" | "modelMatch">,
  runnerName: string | undefined,
  runners: RunnerTable,
): Promise<Pick<AgentRequest, "model" | "thinking">> {
  if (wanted.model === undefined && wanted.thinking === undefined) return {};
  const runner = runners.require(runnerName);
  if (wanted.thinking) requireCapability(runner, "thinking", "`thinking`");
  const { model, thinking: suffix } =
    wanted.model !== undefined && runner.capabilities.includes("exactModel")
      ? resolveModel(wanted.model, (await runners.catalog(runner)).models, wanted.modelMatch === "exact")
      : { model: wanted.model };
  const { thinking = suffix } = wanted;
  return { ...(model !== undefined && { model }), ...(thinking && { thinking }) };
}
