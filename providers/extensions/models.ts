import { Type } from "@sinclair/typebox";
import { defineAction, type Provider } from "../../guest-types/action.js";
import { Fields } from "../../guest-types/fields.js";

/** Adds `tools.models` to the `tools` provider. */
export function withModels(
  tools: Provider,
  available: () => { provider: string; id: string; name: string }[],
): Provider {
  const models = defineAction({
    description: "Inside Pi only: list the models that Pi has credentials for.",
    risk: "read",
    footprint: () => ({}),
    input: Fields({}),
    output: Type.Array(Fields({ provider: Type.String(), id: Type.String(), name: Type.String(), key: Type.String() })),
    run: () => available().map(({ provider, id, name }) => ({ provider, id, name, key: `${provider}/${id}` })),
  });
  return { ...tools, actions: { ...tools.actions, models } };
}
