// The two conditions on an activation: `requires` and `validWhile`.
import { createHash } from "node:crypto";
import type { Catalog } from "../../../guest-types/catalog.js";
import { errorMessage } from "../../../guest-types/errors.js";
import { clip } from "../../../platform/values/clip.js";
import type { AgentDependencies } from "../dependencies.js";
import { invalidRequest } from "../policy/validate-request.js";
import type { ActorRecord } from "./actor-table.js";
import type { Pending } from "./message-table.js";

const REASON_CHARS = 500;
const METHOD = /^(?!function\b|async\b)[\w$]+\s*\(/;

export function digestOf(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex");
}

/** Gives the digest of each ref's descriptor. A ref that names no action is left out. */
export async function pinsOf(refs: string[], catalog: Catalog): Promise<Record<string, string>> {
  const pins = refs.map(async (ref) => {
    const action = await catalog.describe(ref).catch(() => undefined);
    return action ? [[ref, digestOf([action.ref, action.risk, action.inputSchema, action.outputSchema])]] : [];
  });
  return Object.fromEntries((await Promise.all(pins)).flat());
}

/** The required refs that name no action now, or another than at the actor's creation. */
export async function unmetRequirements(
  refs: string[],
  pins: Record<string, string>,
  catalog: Catalog,
): Promise<string[]> {
  const now = await pinsOf(refs, catalog);
  return refs.filter((ref) => now[ref] === undefined || now[ref] !== (pins[ref] ?? now[ref]));
}

function callOf(source: string): string {
  const predicate = METHOD.test(source) ? `Object.values({ ${source} })[0]` : source;
  return `(facts) => {
    const verdict = (${predicate}\n)(facts);
    if (verdict instanceof Promise) throw new SyntaxError("It must not be async");
    return typeof verdict === "object" && verdict !== null ? verdict : { valid: verdict };
  }`;
}

/** A predicate that could never run would silence its actor for good, so it is tried once at creation. */
export async function requireUsablePredicate(source: string, { evaluate }: AgentDependencies): Promise<void> {
  const revisions = { mainRevision: 0, taskRevision: 0 };
  const activation = {
    kind: "hostEvent",
    id: "",
    source: "host:input",
    event: "input",
    sequence: 0,
    createdAt: 0,
    signal: {},
  };
  const current = { latestActivationSequence: 0, idle: true, now: 0 };
  // Any other error may come from the made-up facts.
  const trial = `(facts) => {
    const test = ${callOf(source)};
    try { test(facts); } catch (error) { if (error instanceof ReferenceError || error instanceof SyntaxError) throw error; }
  }`;
  await evaluate(trial, { activation: { ...activation, ...revisions }, current: { ...current, ...revisions } }).catch(
    (error) => {
      throw invalidRequest(
        `\`validWhile\` cannot be used: ${errorMessage(error)}.`,
        "It runs later and by itself, so write a plain function that uses only its argument.",
      );
    },
  );
}

/** Gives the reason why a message is no longer valid, if it is not. */
export async function whyStale(
  source: string,
  { message: { id, source: from, createdAt }, work }: Pending,
  { main, activations }: ActorRecord,
  { evaluate }: AgentDependencies,
): Promise<string | undefined> {
  const activation = { id, source: from, createdAt, ...work.activation, signal: Object(work.payload).signal };
  const current = { ...main, latestActivationSequence: activations, now: Date.now() };
  try {
    const { valid, reason = "`validWhile` was false." } = Object(
      await evaluate(callOf(source), { activation, current }),
    );
    return valid ? undefined : clip(`${reason}`, REASON_CHARS);
  } catch (error) {
    return clip(`\`validWhile\` failed: ${errorMessage(error)}`, REASON_CHARS);
  }
}
