// Finds the action that a path in a program means, as `Namespace` in guest/namespaces.py does when the program runs.
import { propertyName } from "../../../guest-types/declarations/property-name.js";
import { foldName } from "../../../platform/values/nearest-name.js";
import type { Program } from "../../language.js";
import { REFUSALS } from "../messages.js";
import type { Finding, PathUse } from "./analysis.js";

/** Members of a list or dict, which show that the program takes a namespace for its own variable. */
const OF_COLLECTION = /^(?:append|extend|add|update|items|keys|values|pop|setdefault|insert|sort)$/;

export class Paths {
  readonly #members = new Map<string, string[]>();

  constructor(private readonly program: Program) {}

  /** The path as the surface spells it, as far as it leads through namespaces. */
  resolve([root = "", ...rest]: string[]): string {
    const { surface } = this.program;
    let path = root;
    for (const segment of rest) {
      if (!surface.isNamespace(path) || segment.startsWith("__")) break;
      const exact = `${path}.${propertyName(segment)}`;
      const folded = this.#exists(exact)
        ? []
        : this.#membersOf(path).filter((one) => foldName(one) === foldName(segment));
      path = folded.length === 1 ? `${path}.${folded[0]}` : exact;
    }
    return path;
  }

  faultsOf(use: PathUse): Finding[] {
    const message = this.#faultOf(use);
    return message ? [{ ...use, message }] : [];
  }

  #faultOf({ segments, isCalled, isResultUsed }: PathUse): string | undefined {
    const { surface, inputs } = this.program;
    const [root = "", member] = segments;
    const undeclared = `\`${root}\` is not defined as a variable. Give it a value first`;
    const helper = surface.shortNames.get(root);
    const path = helper ?? this.resolve(segments);
    const adapter = inputs.namespaces.find(({ name }) => path.startsWith(`${name}.`))?.adapters?.[path];
    if (helper && adapter !== "budget" && !(isCalled && member === undefined))
      return `${undeclared}, or write ${helper} if you mean that helper.`;
    if (helper && adapter === "log" && isResultUsed) return "`log` is not defined. For a logarithm, use math.log.";
    if (adapter && REFUSALS[adapter]) return `${path} ${REFUSALS[adapter]}`;
    if (helper) return undefined;

    const isCommon = surface.commonNames.has(root);
    const asNamespace = `${undeclared}: without one it is a namespace of actions.`;
    if (member === undefined && isCommon) return asNamespace;
    if (!this.#exists(path))
      return isCommon && (!isCalled || OF_COLLECTION.test(member ?? "")) ? asNamespace : surface.explainUnknown(path);
    if (isCalled && surface.isNamespace(path) && !surface.isAction(path) && !segments.at(-1)?.startsWith("__"))
      return `${path} is a namespace. Call one of its actions, as in ${path}.${this.#membersOf(path)[0] ?? "name"}(…).`;
    return undefined;
  }

  #exists(path: string): boolean {
    const { surface } = this.program;
    return surface.isAction(path) || surface.isNamespace(path) || surface.isGuestHelper(path);
  }

  #membersOf(path: string): string[] {
    let found = this.#members.get(path);
    if (!found) {
      const [root, ...inner] = path.split(".");
      const prefix = inner.map((name) => `${name}.`).join("");
      const all = this.program.inputs.namespaces.find(({ name }) => name === root)?.members.split("\n") ?? [];
      const below = all.filter((member) => member !== "" && member.startsWith(prefix));
      found = [...new Set(below.map((member) => member.slice(prefix.length).split(".")[0] as string))];
      this.#members.set(path, found);
    }
    return found;
  }
}
