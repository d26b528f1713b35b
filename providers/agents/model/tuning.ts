// The settings of a child's model requests and session, with the keys that recipes use. All of them take effect.
import { type Static, type TProperties, Type } from "@sinclair/typebox";
import { Choice, Fields } from "../../../guest-types/fields.js";

const Section = <Properties extends TProperties>(properties: Properties) =>
  Type.Optional(Type.Partial(Fields(properties), { additionalProperties: false }));
const Count = Type.Integer({ minimum: 0, maximum: 2 ** 31 - 1 });
const Positive = Type.Integer({ minimum: 1, maximum: 2 ** 31 - 1 });
/** An object that is passed to the model's provider unchecked. */
const Opaque = Type.Unsafe<Record<string, unknown>>({ type: "object" });
const QueueMode = Choice(["all", "one-at-a-time"]);
const TOKENS = { reserve_tokens: Count, keep_recent_tokens: Count };
const RETRIES = { timeout_ms: Positive, max_retries: Count, max_retry_delay_ms: Count };

export const Tuning = Fields({
  options: Section({
    temperature: Type.Number({ minimum: 0 }),
    max_tokens: Positive,
    cache_retention: Choice(["none", "short", "long"]),
    tool_choice: Choice(["auto", "none"]),
    thinking_budgets: Section({ minimal: Count, low: Count, medium: Count, high: Count }),
    sampling_params: Opaque,
    metadata: Opaque,
    ...RETRIES,
  }),
  providers: Section({
    anthropic: Section({ betas: Type.Array(Type.String({ pattern: "^[\\w.-]+$" })), context_management: Opaque }),
    openrouter: Section({ routing: Opaque }),
    vercel_ai_gateway: Section({ routing: Opaque }),
  }),
  session: Section({
    steering_mode: QueueMode,
    follow_up_mode: QueueMode,
    tool_execution: Choice(["parallel", "sequential"]),
    retry: Section({
      enabled: Type.Boolean(),
      max_retries: Count,
      base_delay_ms: Count,
      max_agent_delay_ms: Count,
      provider: Section(RETRIES),
    }),
    compaction: Section({ enabled: Type.Boolean(), ...TOKENS }),
    images: Section({ auto_resize: Type.Boolean(), block_images: Type.Boolean() }),
  }),
});
export type Tuning = Static<typeof Tuning>;
