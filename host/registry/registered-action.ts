import { type ActionInfo, RISKS } from "../../guest-types/action.js";
import type { BuiltInAction, BuiltInProvider } from "../../guest-types/built-in.js";
import { propertyName, propertyPath } from "../../guest-types/declarations/property-name.js";
import { FabricError } from "../../guest-types/errors.js";
import { isRecord, propertiesOf, withoutAnnotations } from "../../guest-types/json-schema.js";
import type { GuestAdapter } from "../../kernel/protocol.js";
import { type ActionDeclaration, declareAction } from "../../platform/declarations/declarations.js";
import { forPython } from "../../platform/declarations/python/action.js";
import { readableSchema } from "./readable-schema.js";

/** One registered action, and what is derived from its definition on first use. */
export class RegisteredAction {
  /** The exact name, which `tools.call` and approval patterns take. */
  readonly ref: string;
  /** The last segment of `path`, the property path by which programs reach the action. */
  readonly property: string;
  readonly path: string;
  #definition: BuiltInAction<unknown> | undefined;
  #declaration: ActionDeclaration | undefined;
  #info: ActionInfo | undefined;
  #pythonInfo: ActionInfo | undefined;

  constructor(
    readonly provider: BuiltInProvider,
    readonly name: string,
    private readonly given: BuiltInAction<unknown>,
  ) {
    this.ref = `${provider.name}.${name}`;
    this.property = propertyName(name);
    this.path = `${propertyPath(provider.name)}.${this.property}`;
    const error = definitionError(given);
    if (error) throw new FabricError("invalid_provider", `The action ${this.ref} ${error}.`);
  }

  get definition(): BuiltInAction<unknown> {
    if (this.#definition) return this.#definition;
    const { given } = this;
    const [input, output] = [readableSchema(given.input), given.output && readableSchema(given.output)];
    const isAsGiven = input === given.input && output === given.output;
    this.#definition = isAsGiven ? given : { ...given, input, output };
    return this.#definition;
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
    this.#declaration ??= declareAction(this.path, this.definition);
    return this.#declaration;
  }

  get info(): ActionInfo {
    this.#info ??= this.#infoOf(this.definition);
    return this.#info;
  }

  /** Only for a built-in action, whose texts are Fabric's own. It is undefined if Python cannot call the action. */
  get pythonDefinition(): BuiltInAction<unknown> | undefined {
    return forPython(this.definition);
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

function definitionError(action: BuiltInAction<unknown>): string | undefined {
  if (typeof (action?.run ?? action?.forward) !== "function") return "needs a `run` function";
  if (!RISKS.includes(action.risk)) return `needs a \`risk\`: one of ${RISKS.join(", ")}`;
  if (typeof action.description !== "string") return "needs a `description`";
  return isRecord(action.input) || typeof action.input === "boolean" ? undefined : "needs a JSON Schema as its `input`";
}
