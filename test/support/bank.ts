import { defineAction, Type } from "../../dist/index.js";

/** A provider whose effects can be counted, and whose calls can be held until the test lets them go. */
export function bank() {
  const paid = [];
  const gates = new Map();
  const gate = (name) => {
    if (!gates.has(name)) {
      const made = { entered: 0 };
      made.opened = new Promise((resolve) => Object.assign(made, { open: resolve }));
      gates.set(name, made);
    }
    return gates.get(name);
  };
  const pass = (name) => {
    gate(name).entered++;
    return gate(name).opened;
  };
  const action = (risk, run, footprint = undefined) =>
    defineAction({
      description: "For tests.",
      risk,
      positional: ["name"],
      input: Type.Object({ name: Type.String() }),
      footprint,
      run,
    });
  const account = ({ name }) => ({ writes: [`bank:${name}`] });
  const actions = {
    pay: action("write", ({ name }) => paid.push(name), account),
    slowPay: action("write", ({ name }) => paid.push(name) && pass(name), account),
    balance: action(
      "read",
      ({ name }) => paid.filter((other) => other === name).length,
      ({ name }) => ({ reads: [`bank:${name}`] }),
    ),
    wait: action(
      "read",
      ({ name }) => pass(name),
      () => ({}),
    ),
    undeclared: action("write", ({ name }) => pass(name)),
    relay: action("read", ({ name }, { call }) => call("pi.write", { path: name, content: "relayed" })),
  };
  return { paid, gate, provider: { name: "bank", description: "For tests.", actions } };
}

/** For `expect.poll`, on a machine that may be busy. */
export const PATIENT = { timeout: 20_000 };
