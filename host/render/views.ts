// Where a returned value holds a call's result unchanged, this replaces the result with its action's view.
import { isDeepStrictEqual } from "node:util";
import { errorMessage } from "../../guest-types/errors.js";
import { isRecord } from "../../guest-types/json-schema.js";
import { each, type Steps } from "../../platform/scheduler/steps.js";
import { keysOf } from "../../platform/values/many-keys.js";
import { PlainCopier } from "../../platform/values/plain-value.js";
import type { Run } from "../model/run.js";
import type { ViewableResult } from "../model/viewable-results.js";
import { saveOutput } from "./long-text.js";

/** No text has room for more values than this, so a larger one is not searched to its end. */
const MAX_VISITED_NODES = 20_000;
/** A shorter field of a result, such as an id or a status, is too likely to equal some other text by chance. */
const MIN_FIELD_CHARS = 200;
const SAMPLE_CHARS = 48;
const SAMPLE_MEMBERS = 8;
const MAX_COMPARISONS = 16;

/** A result, or one field of it. */
interface Candidate {
  result: ViewableResult;
  field?: string;
}

function sampleOf(value: unknown, depth = 2): string {
  if (typeof value === "string") return `${value.length}:${value.slice(0, SAMPLE_CHARS)}${value.slice(-SAMPLE_CHARS)}`;
  if (typeof value !== "object" || value === null) return `${value}`;
  if (depth === 0) return "";
  const members = Array.isArray(value)
    ? value.slice(0, SAMPLE_MEMBERS)
    : keysOf(value)
        .slice(0, SAMPLE_MEMBERS)
        .map((key) => Reflect.get(value, key));
  return `[${members.map((member) => sampleOf(member, depth - 1)).join()}]`;
}

function isDistinctive(value: unknown): boolean {
  return typeof value === "string" ? value.length >= MIN_FIELD_CHARS : typeof value === "object" && value !== null;
}

class Viewer {
  /** The candidates, by a sample that equal values share. */
  readonly #candidates = new Map<string, Candidate[]>();
  readonly #views = new Map<ViewableResult, unknown>();
  #visited = 0;
  #maxVisited = MAX_VISITED_NODES;

  constructor(private readonly run: Run) {}

  add(result: ViewableResult): void {
    const { value } = result;
    // A partial result must be found wherever it lies, since only its view says that it is not the whole.
    if (result.isPartial) this.#maxVisited = Number.POSITIVE_INFINITY;
    const index = (member: unknown, field?: string): void => {
      const sample = sampleOf(member);
      const candidates = this.#candidates.get(sample) ?? [];
      candidates.push({ result, field });
      this.#candidates.set(sample, candidates);
    };
    index(value);
    if (isRecord(value))
      for (const field of keysOf(value).slice(0, 100)) if (isDistinctive(value[field])) index(value[field], field);
  }

  /** Returns the same object if nothing in it has a view. */
  *apply(value: unknown): Steps<unknown> {
    if (++this.#visited % 256 === 0) yield;
    const found = this.#find(value);
    if (found) {
      const view = this.#viewOf(found.result);
      yield;
      if (found.field === undefined) return view;
      if (isRecord(view) && Object.hasOwn(view, found.field)) return view[found.field];
    }
    if (typeof value !== "object" || value === null) return value;
    let copy: object | undefined;
    for (const key of Array.isArray(value) ? value.keys() : keysOf(value)) {
      if (this.#visited > this.#maxVisited) break;
      const member = Reflect.get(value, key);
      const shown = yield* this.apply(member);
      if (shown === member) continue;
      copy ??= Array.isArray(value) ? [...value] : { ...value };
      Reflect.set(copy, key, shown);
    }
    return copy ?? value;
  }

  /** Of several calls with equal results, the latest is taken. */
  #find(value: unknown): Candidate | undefined {
    const isEqual = ({ result, field }: Candidate): boolean =>
      isDeepStrictEqual(value, field === undefined ? result.value : Object(result.value)[field]);
    return this.#candidates.get(sampleOf(value))?.slice(-MAX_COMPARISONS).findLast(isEqual);
  }

  #viewOf(result: ViewableResult): unknown {
    if (this.#views.has(result)) return this.#views.get(result);
    const { ref, view, value, args, remembered } = result;
    let shown = value;
    try {
      const copier = new PlainCopier();
      const copy = copier.copy(
        view(value, args, { remembered, kernel: this.run.kernel, save: (text) => saveOutput(this.run, text) }),
      );
      if (copier.promised.length > 0) throw new Error("A view cannot be async.");
      shown = copy ?? value;
    } catch (error) {
      this.run.notes.add(`The result of ${ref} is shown whole, since its view failed: ${errorMessage(error)}`);
    }
    this.#views.set(result, shown);
    return shown;
  }
}

export function* withViews(run: Run, value: unknown, results: readonly ViewableResult[]): Steps<unknown> {
  if (results.length === 0) return value;
  const viewer = new Viewer(run);
  yield* each(results, (result) => viewer.add(result));
  return yield* viewer.apply(value);
}
