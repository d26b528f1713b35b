// The types that programs' YAML has beyond the core schema: exact large integers, and applications' own tags.
import {
  CORE_SCHEMA,
  defineMappingTag,
  defineScalarTag,
  defineSequenceTag,
  intCoreTag,
  mapTag,
  NOT_RESOLVED,
  type Schema,
  type TagDefinition,
} from "js-yaml";
import { Tagged } from "../../guest/web/packed-value.js";

const STANDARD_PREFIX = "tag:yaml.org,2002:";

function integerTag(alwaysBigInt: boolean): TagDefinition {
  return defineScalarTag<number | bigint>(intCoreTag.tagName, {
    ...intCoreTag,
    resolve(source, isExplicit, tagName) {
      const number = intCoreTag.resolve(source, isExplicit, tagName);
      if (number === NOT_RESOLVED || (!alwaysBigInt && Number.isSafeInteger(number))) return number;
      return BigInt(source.replace(/^[+-]/, "")) * (number < 0 ? -1n : 1n);
    },
    identify: (value) => typeof value === "bigint" || intCoreTag.identify(value),
  });
}

const tagged = (tagName: string, content: unknown): Tagged =>
  new Tagged(tagName.replace(STANDARD_PREFIX, "!!"), content);
const contentOf = (node: Tagged): unknown => Object.values(node)[0];

function kindOf(value: unknown): string | undefined {
  if (!(value instanceof Tagged) || Object.keys(value).length !== 1) return undefined;
  const content = contentOf(value);
  return Array.isArray(content) ? "sequence" : mapTag.identify(content) ? "mapping" : "scalar";
}

function ownTags(prefix: string): TagDefinition[] {
  const common = (kind: string) => ({
    matchByTagPrefix: true,
    identify: (value: unknown) => kindOf(value) === kind,
    representTagName: (node: Tagged) => (Object.keys(node)[0] as string).replace(/^!!/, STANDARD_PREFIX),
  });
  const recordOf = (node: Tagged) => contentOf(node) as Record<string, unknown>;
  return [
    defineScalarTag(prefix, {
      ...common("scalar"),
      resolve: (source, _, tagName) => tagged(tagName, source),
      represent: (node) => `${contentOf(node)}`,
    }),
    defineSequenceTag(prefix, {
      ...common("sequence"),
      create: (tagName) => tagged(tagName, []),
      addItem: (node, item) => void (contentOf(node) as unknown[]).push(item),
      represent: (node) => contentOf(node) as unknown[],
    }),
    defineMappingTag(prefix, {
      ...common("mapping"),
      create: (tagName) => tagged(tagName, {}),
      addPair: (node, key, value) => mapTag.addPair(recordOf(node), key, value),
      has: (node, key) => mapTag.has(recordOf(node), key),
      keys: (node) => mapTag.keys(recordOf(node)),
      get: (node, key) => mapTag.get(recordOf(node), key),
      represent: (node) => mapTag.represent(recordOf(node)),
    }),
  ];
}

export function schemaWith(alwaysBigInt: boolean): Schema {
  return CORE_SCHEMA.withTags(integerTag(alwaysBigInt), ownTags("!"), ownTags(STANDARD_PREFIX));
}
