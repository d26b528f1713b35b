// The two conditions on an activation: `requires` and `validWhile`.

import type { Catalog } from "../../../guest-types/catalog.js";
import { errorMessage } from "../../../guest-types/errors.js";
import { clip } from "../../../platform/values/clip.js";
import { jsonDigest } from "../../../platform/values/json-digest.js";
import type { AgentDependencies } from "../dependencies.js";
import { invalidRequest } from "../policy/validate-request.js";
import type { ActorRecord, Requirement } from "./actor-table.js";
import type { Pending } from "./message-table.js";

const REASON_CHARS = 500;
const METHOD = /^(?!function\b|async\b)[\w$]+\s*\(/;

/** Sets each one's digest to that of its descriptor now. */
export function pinned(requirements: Requirement[], catalog: Catalog): Promise<Requirement[]> {
  const pins = requirements.map(async ({ ref, optional }) => {
    const action = await catalog.describe(ref).catch(() => undefined);
    return {
      ref,
      optional,
      digest: action && jsonDigest([action.ref, action.risk, action.inputSchema, action.outputSchema]),
    };
  });
  return Promise.all(pins);
}

/** The refs that name another action than at the actor's creation, or none although they are not optional. */
export async function unmetRequirements(requirements: Requirement[], catalog: Catalog): Promise<string[] | undefined> {
  const unmet = (await pinned(requirements, catalog)).filter(({ optional, digest }, index) =>
    digest === undefined ? !optional : digest !== (requirements[index]?.digest ?? digest),
  );
  return unmet.length > 0 ? unmet.map(({ ref }) => ref) : undefined;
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
