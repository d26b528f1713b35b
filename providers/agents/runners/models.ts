import { FabricError } from "../../../guest-types/errors.js";
import { listNames, suggestName } from "../../../guest-types/nearest-name.js";
import type { ModelInfo } from "../model/report.js";
import { THINKING_LEVELS, type ThinkingLevel } from "../model/thinking.js";

function candidates(wanted: string, models: ModelInfo[]): string[] {
  const lower = wanted.toLowerCase();
  const tests: ((model: ModelInfo) => boolean)[] = [
    ({ key }) => key === wanted,
    ({ key, id, name }) => [key, id, name].some((text) => text.toLowerCase() === lower),
    ({ key }) => lower !== "" && key.toLowerCase().includes(lower),
  ];
  return (tests.map((test) => models.filter(test)).find((found) => found.length > 0) ?? []).map(({ key }) => key);
}

/** Pi sends an unknown id on as it is, and picks among several that fit, so the choice is made here. */
export function resolveModel(
  wanted: string,
  models: ModelInfo[],
  exact: boolean,
): { model: string; thinking?: ThinkingLevel } {
  const keys = models.map(({ key }) => key);
  const [model, ...others] = exact ? keys.filter((key) => key === wanted).slice(0, 1) : candidates(wanted, models);
  if (others.length > 0)
    throw new FabricError(
      "unknown_model",
      `The model "${wanted}" could mean ${listNames([model as string, ...others])}.`,
      {
        hint: "Give the whole key.",
      },
    );
  if (model !== undefined) return { model };
  const thinking = exact ? undefined : THINKING_LEVELS.find((level) => wanted.endsWith(`:${level}`));
  if (thinking) return { ...resolveModel(wanted.slice(0, -thinking.length - 1), models, false), thinking };
  throw new FabricError("unknown_model", `No available model is ${exact ? "exactly " : ""}"${wanted}".`, {
    hint: suggestName(wanted, keys, "The models are") || "The runner has no model with credentials.",
  });
}
