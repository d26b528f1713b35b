import { propertyName } from "../../guest-types/declarations/property-name.js";
import type { Namespace } from "../protocol.js";
import { createBudget } from "./budget.js";
import { callAction, callForDisplay } from "./calls.js";
import { print } from "./console.js";
import { actionStubs, parallel, pipeline } from "./fan-out.js";
import { defineHidden, link } from "./link.js";
import { visitPages } from "./visit-pages.js";
import { callWhen } from "./when.js";

const NativeProxy = Proxy;
const { hasOwn, getOwnPropertyNames } = Object;
const { isArray } = Array;
const includes = Function.prototype.call.bind(String.prototype.includes) as (text: string, part: string) => boolean;

/** Sends each function among the arguments' fields as its source. */
function callWithSources(path: string, args: unknown[]): Promise<unknown> {
  const withSources = (fields: object): object =>
    Object.fromEntries(
      Object.entries(fields).map(([key, value]) => [key, typeof value === "function" ? `${value}` : value]),
    );
  return callAction(
    path,
    args.map((one) => (one?.constructor === Object ? withSources(one) : one)),
  );
}

const ADAPTERS = {
  parallel,
  pipeline,
  display: callForDisplay,
  pages: visitPages,
  sources: callWithSources,
  when: callWhen,
};

function stub(path: string, { adapters }: Namespace): unknown {
  const adapter = adapters && hasOwn(adapters, path) ? adapters[path] : undefined;
  if (adapter === "budget") return createBudget();
  if (adapter === "log") return print;
  const call = adapter ? ADAPTERS[adapter] : callAction;
  const action = (...args: unknown[]) => {
    // `paths.map(pi.read)` also passes an index and the array.
    const mapped = args.length === 3 && isArray(args[2]) && typeof args[1] === "number" && args[2][args[1]] === args[0];
    return call(path, mapped ? [args[0]] : args);
  };
  actionStubs.add(action);
  return action;
}

/** An ordinary object to the program. Its members are made on first use, as there may be thousands. */
function namespaceObject(namespace: Namespace, prefix: string, path: string): Record<string, unknown> {
  const { members } = namespace;
  const target: Record<string, unknown> = {};
  const fill = (key: string | symbol): typeof target => {
    if (typeof key !== "string" || hasOwn(target, key)) return target;
    // A tool is also found under its own spelling, as in `server["get-sum"]`.
    const member = prefix + (key === "then" || key === "__proto__" ? key : propertyName(key));
    if (includes(members, `\n${member}\n`)) target[key] = stub(`${path}.${key}`, namespace);
    else if (includes(members, `\n${member}.`))
      target[key] = namespaceObject(namespace, `${member}.`, `${path}.${key}`);
    else if (prefix === "" && namespace.traps && hasOwn(namespace.traps, key)) {
      const trap = (): never => {
        throw new TypeError(namespace.traps?.[key]);
      };
      defineHidden(target, { [key]: trap });
    }
    return target;
  };
  return new NativeProxy(target, {
    get: (_, key) => (hasOwn(target, key) ? target : fill(key))[key as string],
    has: (_, key) => key in fill(key),
    getOwnPropertyDescriptor: (_, key) => Reflect.getOwnPropertyDescriptor(fill(key), key),
    ownKeys() {
      const paths = members.split("\n").filter((member) => member.length > prefix.length && member.startsWith(prefix));
      const keys = paths.map((member) => member.slice(prefix.length).split(".")[0] as string);
      for (const key of keys) fill(key);
      return [...new Set([...keys, ...getOwnPropertyNames(target)])];
    },
  });
}

export function installNamespaces(namespaces: Namespace[]): void {
  const globals: Record<string, unknown> = Object.create(null);
  for (const namespace of namespaces) {
    const { name, members } = namespace;
    link.fetchPath ??= namespace.fetchPath;
    globals[name] = members === "\n" ? {} : namespaceObject(namespace, "", name);
  }
  defineHidden(globalThis, globals);
}
