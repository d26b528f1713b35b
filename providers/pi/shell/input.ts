import { Type } from "@sinclair/typebox";
import { Fields, Flag } from "../../../guest-types/fields.js";
import { Full } from "../caps.js";

const Text = Type.Union([Type.String(), Type.Number()]);

export const ShellInput = Fields({
  command: Type.String({
    description: "Its stdin is empty.",
    "x-aliases": ["cmd", "shell", "cmdline", "script", "commandLine"],
  }),
  args: Type.Optional(Type.Array(Text, { description: 'Any text, as "$1", "$2"… or "$@".' })),
  env: Type.Optional(Type.Record(Type.String(), Text, { description: "More environment variables." })),
  timeout: Type.Optional(
    Type.Number({
      exclusiveMinimum: 0,
      description: "In seconds. The program's deadline waits for it.",
      "x-units": { timeoutMs: 0.001, timeoutSeconds: 1 },
    }),
  ),
  cwd: Type.Optional(
    Type.String({
      description: "Where it runs; the workspace by default.",
      "x-aliases": ["workdir", "workingDirectory"],
    }),
  ),
  settle: Flag("On a nonzero exit, resolve with `ok: false` instead of rejecting."),
  background: Flag("Resolve at once, with `details.taskId` for tasks.*.", ["run_in_background"]),
  description: Type.Optional(Type.String({ maxLength: 10_000, description: "What it is for." })),
  unconfined: Flag("Run it outside the sandbox, which needs the user's approval."),
  full: Full,
});

export type ShellArgs = typeof ShellInput.static;

/** The texts of a call's `args` and `env`, which may hold numbers. */
export function dataOf({ args = [], env = {} }: Pick<ShellArgs, "args" | "env">) {
  return { args: args.map(String), env: Object.entries(env).map(([name, text]) => [name, `${text}`] as const) };
}
