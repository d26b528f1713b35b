// The inputs that bench/scaling.ts grows.
import { defineAction, type Fabric, type Outcome, Type } from "fabric-exec";

export interface ScalingRow {
  name: string;
  size: number;
  unit: string;
  /** The largest size to try. */
  most?: number;
  /** Sets up, and gives the work to time. */
  prepare(size: number, fabric: Fabric): Promise<() => Promise<unknown>>;
}

/** What `host.give` gives. It is made beforehand, so that making it does not count. */
let hostValue: unknown;
let serial = 0;

function action(risk: "read" | "write", run: () => unknown) {
  const input = Type.Object({ value: Type.Optional(Type.Any()) });
  return defineAction({ description: "For the bench.", risk, input, footprint: () => ({}), run });
}

export const provider = {
  name: "host",
  description: "For the bench.",
  actions: { give: action("read", () => hostValue), take: action("read", () => 1), put: action("write", () => 1) },
};

async function exec(fabric: Fabric, input: Record<string, unknown>, status = "completed"): Promise<Outcome> {
  const outcome = await fabric.exec(input);
  if (outcome.status !== status) throw new Error(outcome.text.slice(0, 1000));
  return outcome;
}

type Scale = Pick<ScalingRow, "size" | "unit" | "most">;
type Input = { code: string; payloads?: Record<string, string>; hostValue?: unknown; status?: string };

function program(name: string, scale: Scale, inputOf: (size: number) => Input): ScalingRow {
  return {
    name,
    ...scale,
    async prepare(size, fabric) {
      const { code, payloads, status, hostValue: given } = inputOf(size);
      hostValue = given;
      return () => exec(fabric, { code: `${code}\n// ${serial++}`, payloads }, status);
    },
  };
}

/** Times what is done with a run afterwards. */
function followUp(name: string, first: ScalingRow, then: (fabric: Fabric, id: string) => Promise<unknown>): ScalingRow {
  return {
    ...first,
    name,
    async prepare(size, fabric) {
      const { runId } = (await (await first.prepare(size, fabric))()) as Outcome;
      return () => then(fabric, runId);
    },
  };
}

const TEXT = { size: 200_000, unit: "characters" };
const ROWS = { size: 2000, unit: "rows" };
const CALLS = { size: 1000, unit: "calls" };
const textOf = (size: number): string => Buffer.alloc(size, "a line of text.\n").toString();
const rowsOf = (size: number): object[] => Array.from({ length: size }, (_, id) => ({ id, name: `row ${id}` }));
const guestText = (size: number): string => `"a line of text.\\n".repeat(${size / 16})`;
const guestRows = (size: number): string => `Array.from({ length: ${size} }, (_, id) => ({ id, name: "row " + id }))`;
const guestNames = (size: number): string => `Array.from({ length: ${size} }, (_, n) => "name" + n)`;
const inTurn = (name: string, call: string): ScalingRow =>
  program(name, { size: 20, unit: "calls" }, (size) => ({ code: `for (let n = 0; n < ${size}; n++) await ${call}` }));
const atOnce = (size: number, call: string): string =>
  `await Promise.all(Array.from({ length: ${size} }, (_, value) => ${call}({ value })))`;
// An effect follows, so that the journal must keep all that went before.
const THEN_EFFECT = "; await host.put({})";

const resultRows = program("Result, rows", ROWS, (size) => ({
  code: `await host.give({})${THEN_EFFECT}`,
  hostValue: rowsOf(size),
}));
const textArgument = program("Argument, text", TEXT, (size) => ({
  code: `await host.put({ value: ${guestText(size)} })`,
}));
const effects = program("Effects at once", CALLS, (size) => ({ code: atOnce(size, "host.put") }));
const resume = (fabric: Fabric, id: string) => exec(fabric, { resume: id });

export const SCALING_ROWS: ScalingRow[] = [
  program("Source", { size: 50, unit: "lines" }, (size) => ({
    code: Array.from({ length: size }, (_, n) => `const v${n} = [${n}, 1].map((x) => x * 2);`).join("\n"),
  })),
  program("Nesting of source", { size: 3, unit: "levels" }, (size) => ({
    code: `return ${"[".repeat(size)}${"]".repeat(size)}`,
  })),
  program("Payload", TEXT, (size) => ({ code: `π.text.length${THEN_EFFECT}`, payloads: { text: textOf(size) } })),
  program("Payloads", { size: 10, unit: "payloads" }, (size) => ({
    code: "return π.p0",
    payloads: Object.fromEntries(Array.from({ length: size }, (_, n) => [`p${n}`, "text"])),
  })),
  textArgument,
  program("Argument, rows", ROWS, (size) => ({ code: `await host.put({ value: ${guestRows(size)} })` })),
  program("Result, text", TEXT, (size) => ({ code: `await host.give({})${THEN_EFFECT}`, hostValue: textOf(size) })),
  resultRows,
  program("Returned text", TEXT, (size) => ({ code: `return { text: ${guestText(size)} }` })),
  program("Returned rows", ROWS, (size) => ({ code: `return ${guestRows(size)}` })),
  program("Thrown text", TEXT, (size) => ({ code: `throw new Error(${guestText(size)})`, status: "failed" })),
  program("Nesting of a value", { size: 9, unit: "levels" }, (size) => ({
    code: `let value: any = 0; for (let n = 0; n < ${size}; n++) value = { value }; await host.put(value); return value`,
  })),
  program("Logs", { size: 10, unit: "lines" }, (size) => ({
    code: `for (let n = 0; n < ${size}; n++) print("line", n, "x".repeat(80))`,
  })),
  program("Calls in turn", { size: 100, unit: "calls" }, (size) => ({
    code: `for (let value = 0; value < ${size}; value++) await host.take({ value })`,
  })),
  program("Calls at once", CALLS, (size) => ({ code: atOnce(size, "host.take") })),
  effects,
  followUp("`runs.get`, calls", effects, (fabric, id) => fabric.call("runs.get", { id })),
  followUp("Resume, calls", effects, resume),
  followUp("Resume, rows", resultRows, resume),
  followUp("Resume, text argument", textArgument, resume),
  program("`store`, rows", ROWS, (size) => ({
    code: `await store.set("k", ${guestRows(size)}); await store.get("k")`,
  })),
  inTurn("`store`, keys", `store.set("k" + n, n)`),
  inTurn("`mesh`, keys", `mesh.put("k" + n, n)`),
  inTurn("`mesh`, events", `mesh.publish("topic", "text")`),
  program("`mesh`, claims", { size: 10, unit: "paths" }, (size) => ({
    code: `await mesh.claim(${guestNames(size)}); await mesh.release()`,
  })),
  inTurn("`state`, transitions", `state.transition({ label: "l", to: "s", summary: "text" }).then(() => state.get())`),
  inTurn("`workflow`, items", "workflow.item({ id: n })"),
  program("`pi.bash`, arguments", { size: 200, unit: "arguments" }, (size) => ({
    code: `await pi.bash("true", { args: ${guestNames(size)} })`,
  })),
  program("YAML", { size: 200, unit: "rows" }, (size) => ({
    code: `YAML.parse(YAML.stringify(${guestRows(size)})).length`,
  })),
  program("TOML", { size: 200, unit: "rows" }, (size) => ({
    code: `TOML.parse(TOML.stringify({ rows: ${guestRows(size)} })).rows.length`,
  })),
];
