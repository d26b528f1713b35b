import { Type } from "@sinclair/typebox";
import { Choice, Fields } from "../../guest-types/fields.js";
import { MAX_TIMER_MS, MiB } from "../../guest-types/limits.js";

function Bound(value: number, minimum: number, maximum: number, description: string) {
  return Type.Integer({ default: value, minimum, maximum, description, "x-narrows": true });
}

const TrustedCommand = Fields({
  command: Type.String({ minLength: 1 }),
  args: Type.Optional(Type.Array(Type.String())),
  shell: Type.Optional(Type.Boolean()),
  timeoutMs: Type.Optional(Type.Integer({ minimum: 1, maximum: MAX_TIMER_MS })),
});

export const SchemaSection = Fields({
  mode: Choice(["off", "audit", "enforce"], {
    default: "off",
    description:
      "With `enforce`, files change only by `schema.commit`, and all else but reading is denied. `audit` reports what that would deny. It is read once, at the start.",
    "x-narrows": true,
  }),
  certificateTtlMs: Bound(30_000, 1000, 600_000, "How long a certificate of `schema.verify` is valid."),
  maxFiles: Bound(100, 1, 1000, "The most files that one commit changes."),
  maxBytes: Bound(10 * MiB, 1, 100 * MiB, "The most bytes that one commit replaces, and the most that it writes."),
  trustedCommands: Type.Record(Type.String(), TrustedCommand, {
    default: {},
    description: "Commands that evidence may name: `{command, args, shell, timeoutMs}` by name.",
  }),
});

export type SchemaSettings = typeof SchemaSection.static;
