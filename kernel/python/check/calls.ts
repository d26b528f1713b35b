// Tries each call on the real normalizer and validator, with a sample of its arguments.
import { keywordArguments } from "../../../platform/declarations/keyword-arguments.js";
import { type CallFault, opaque, opaqueKind, type Surface } from "../../../platform/declarations/sample.js";
import type { Finding, HostCall, Sample } from "./analysis.js";
import type { Paths } from "./paths.js";
import { kindOfResult, misusesOfResult } from "./results.js";

export interface Review {
  surface: Surface;
  paths: Paths;
  keysSet: ReadonlySet<string>;
}

function decode(sample: Sample, review: Review): unknown {
  if (sample === null || typeof sample !== "object") return sample;
  if (Array.isArray(sample)) return sample.map((item) => decode(item, review));
  if ("opaque" in sample) return opaque(sample.opaque);
  if ("resultOf" in sample) return opaque(kindOfResult(review.surface.outputOf(review.paths.resolve(sample.resultOf))));
  return Object.fromEntries(sample.fields.map(([key, value]) => [key, decode(value, review)]));
}

function faultsOfArguments(call: HostCall, path: string, review: Review): Finding[] {
  const { sample, guarded, keys } = call;
  if (!sample) return [];
  const args = sample.args.map((one) => decode(one, review));
  const keywords = sample.keywords ? [keywordArguments(decode(sample.keywords, review) as object)] : [];
  const attempt = (given: unknown[], partial: boolean): CallFault | undefined =>
    review.surface.faultOfCall(path, { args: [...given, ...keywords], partial, guarded });
  const fault = attempt(args, sample.partial);
  if (!fault) return [];
  // The argument before the keywords may be a dict of fields, or a list of them, whose keys are unknown.
  const kind = keywords.length > 0 && opaqueKind(args.at(-1));
  const mayBeFields = kind === "any" || kind === "object" || kind === "array";
  if (mayBeFields && !attempt(args.with(-1, kind === "array" ? [{}] : {}), true)) return [];
  const { line, offset } = keys.find(({ name }) => fault.pointers?.includes(`/${name}`)) ?? call;
  return [{ line, offset, message: fault.message }];
}

export function faultsOfCall(call: HostCall, review: Review): Finding[] {
  const { surface, paths, keysSet } = review;
  const path = paths.resolve(call.segments);
  const isWhole = path.split(".").length === call.segments.length;
  if (!isWhole || !surface.isAction(path)) return [];
  return [
    ...faultsOfArguments(call, path, review),
    ...call.unawaited,
    ...misusesOfResult(call, path, surface.outputOf(path), keysSet),
  ];
}
