// The guest's connection to its runtime. Each guest is a realm of its own, so module state is one program's state.
import { FabricError } from "../../guest-types/errors.js";
import { PlainCopier, valueTooLarge } from "../../platform/values/plain-value.js";
import type { Bridge, GuestOutput } from "../protocol.js";

const { defineProperty, keys } = Object;

export const link = {
  bridge: undefined as unknown as Bridge,
  /** Whether an object may have an inherited `toJSON`, which a runtime's snapshot would ignore. */
  customJson: false,
  /** The action that `fetch` calls. */
  fetchPath: undefined as string | undefined,
  /** Improves the message of an engine's error, before the program or the host reads it. */
  reword: (_thrown: unknown): void => {},
};

export function send(output: GuestOutput): void {
  if (!link.bridge.send(output)) throw valueTooLarge();
}

export function plainArguments(path: string, args: unknown[]): unknown[] {
  const copier = new PlainCopier();
  const copy = copier.copy(args) as unknown[];
  if (copier.promised.length === 0) return copy;
  throw new FabricError("invalid_arguments", `An argument of ${path} is a promise.`, {
    hint: "Put `await` before it.",
  });
}

/** Defines properties the way built-ins have them: writable, and skipped by enumeration. */
export function defineHidden(target: object, values: Record<string, unknown>): void {
  const names = keys(values);
  for (let i = 0; i < names.length; i++) {
    const name = names[i] as string;
    defineProperty(target, name, { value: values[name], writable: true, configurable: true, enumerable: false });
  }
}
