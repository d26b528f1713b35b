import { type Static, Type } from "@sinclair/typebox";
import { Fields } from "../../guest-types/fields.js";
import { MAX_TIMER_MS } from "../../guest-types/limits.js";

const ComponentSettings = Fields({
  id: Type.String({ minLength: 1, description: "The provider's name in programs." }),
  component: Type.String({ minLength: 1, description: "The module's path." }),
  config: Type.Optional(Type.Unknown({ description: "The argument of the module's function." })),
  description: Type.Optional(Type.String({ description: "A few words for the model." })),
  startTimeoutMs: Type.Optional(Type.Integer({ minimum: 1, maximum: MAX_TIMER_MS })),
  disabled: Type.Optional(Type.Boolean()),
});

export type ComponentSettings = Static<typeof ComponentSettings>;

export const ComponentsSetting = Type.Array(ComponentSettings, {
  default: [],
  description: "Providers of your own, each `{id, component}` with the path of its module.",
});
