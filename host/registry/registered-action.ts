import { type ActionInfo, RISKS } from "../../guest-types/action.js";
import type { BuiltInAction, BuiltInProvider } from "../../guest-types/built-in.js";
import { propertyName, propertyPath } from "../../guest-types/declarations/property-name.js";
import { FabricError } from "../../guest-types/errors.js";
import { isRecord, type JsonSchema, propertiesOf, withoutAnnotations } from "../../guest-types/json-schema.js";
import type { GuestAdapter } from "../../kernel/protocol.js";
import { type ActionDeclaration, declareAction } from "../../platform/declarations/declarations.js";
import { forPython } from "../../platform/declarations/python/action.js";
import { withOptionalDefaults } from "../../platform/schema/defaults.js";
import { isStandardSchema, type Parse, parserOf } from "../../platform/schema/standard-schema.js";
import { requireReadable, toJsonSchema } from "./action-schemas.js";
import { readableSchema } from "./readable-schema.js";

const SIDES = ["input", "output"] as const;

/** One registered action, and what is derived from its definition on first use. */
export class RegisteredAction {
  /** The exact name, which `tools.call` and approval patterns take. */
  readonly ref: string;
  /** The last segment of `path`, the property path by which programs reach the action. */
  readonly property: string;
  readonly path: string;
  /** These are set where the schema is a Standard Schema. `definition` then has the JSON Schema that describes it. */
  readonly parseInput: Parse | undefined;
  readonly parseOutput: Parse | undefined;
  /** The provider's definition, with its schemas unchecked. `definition` replaces a malformed one. */
  readonly given: BuiltInAction<unknown>;
  #definition: BuiltInAction<unknown> | undefined;
  #declaration: ActionDeclaration | undefined;
  #info: ActionInfo | undefined;
  #pythonInfo: ActionInfo | undefined;

  constructor(
    readonly provider: BuiltInProvider,
    readonly name: string,
    given: BuiltInAction<unknown>,
    isBuiltIn = true,
  ) {
    this.ref = `${provider.name}.${name}`;
    this.property = propertyName(name);
    this.path = `${propertyPath(provider.name)}.${this.property}`;
    const error = definitionError(given);
    if (error) throw new FabricError("invalid_provider", `The action ${this.ref} ${error}.`);
    const isHostsOwn = !isBuiltIn && !provider.hasForeignSchemas && !given.hasForeignSchemas;
    for (const side of SIDES) if (isHostsOwn) requireReadable(this.ref, side, given[side]);
    this.parseInput = parserOf(given.input);
    this.parseOutput = parserOf(given.output);
    const [input, output] = SIDES.map((side) => given[side] && toJsonSchema(this.ref, side, given[side]));
    this.given = withSchemas(given, input as JsonSchema, output);
  }

  get definition(): BuiltInAction<unknown> {
    const { given } = this;
    this.#definition ??= withSchemas(given, readableSchema(given.input), given.output && readableSchema(given.output));
    return this.#definition;
  }

  /** The definition as callers see it, in which a field that has a default is optional. */
  get declared(): BuiltInAction<unknown> {
    const { definition } = this;
    return withSchemas(definition, withOptionalDefaults(definition.input), definition.output);
  }

  get guestAdapter(): GuestAdapter | undefined {
    const [, field] = propertiesOf(this.given.input).find(([, one]) => one["x-function"]) ?? [];
    // A call by ref may lead to an action that takes `when`.
    if (this.given.forward && propertiesOf(this.given.input).some(([, one]) => one["x-action-ref"])) return "when";
    return this.given.helper?.adapter ?? this.given.visitor?.loop ?? (field && (field.type ? "sources" : "when"));
  }

  /** The guest serves it with no call. */
  get isGuestHelper(): boolean {
    return (this.given.helper?.adapter ?? "display") !== "display";
  }

  get hasShortName(): boolean {
    return this.given.helper?.isGlobal === true;
  }

  get isFetch(): boolean {
    return this.given.guestGlobal === "fetch";
  }

  get declaration(): ActionDeclaration {
    this.#declaration ??= declareAction(this.path, this.declared);
    return this.#declaration;
  }

  get info(): ActionInfo {
    this.#info ??= this.#infoOf(this.declared);
    return this.#info;
  }

  /** Only for a built-in action, whose texts are Fabric's own. It is undefined if Python cannot call the action. */
  get pythonDefinition(): BuiltInAction<unknown> | undefined {
    return forPython(this.declared);
  }

  get pythonInfo(): ActionInfo | undefined {
    const definition = this.#pythonInfo ? undefined : this.pythonDefinition;
    if (definition) this.#pythonInfo = this.#infoOf(definition);
    return this.#pythonInfo;
  }

  #infoOf({ description, risk, input, output }: BuiltInAction<unknown>): ActionInfo {
    return {
      ref: this.ref,
      provider: this.provider.name,
      name: this.name,
      description,
      risk,
      inputSchema: withoutAnnotations(input),
      ...(output !== undefined && { outputSchema: withoutAnnotations(output) }),
    };
  }
}

/** The action is the copy's prototype, so that the methods of a class stay. */
function withSchemas(action: BuiltInAction<unknown>, input: JsonSchema, output?: JsonSchema): BuiltInAction<unknown> {
  if (input === action.input && output === action.output) return action;
  return Object.setPrototypeOf({ ...action, input, output }, action);
}

function definitionError(action: BuiltInAction<unknown>): string | undefined {
  if (typeof (action?.run ?? action?.forward) !== "function") return "needs a `run` function";
  if (!RISKS.includes(action.risk)) return `needs a \`risk\`: one of ${RISKS.join(", ")}`;
  if (typeof action.description !== "string") return "needs a `description`";
  const hasSchema = isRecord(action.input) || typeof action.input === "boolean" || isStandardSchema(action.input);
  return hasSchema ? undefined : "needs a JSON Schema or a Standard Schema as its `input`";
}
