import { FabricError } from "../../guest-types/errors.js";
import { NO_FETCH } from "../protocol.js";
import { callAction, calls, cancelCall } from "./calls.js";
import { link } from "./link.js";
import type { fetchWith, StartCall } from "./web/fetch.js";

const start: StartCall = (args) => {
  if (link.fetchPath === undefined) throw new FabricError("unknown_ref", NO_FETCH);
  const result = callAction(link.fetchPath, [args]);
  const id = calls.made;
  return { result, cancel: () => cancelCall(id) };
};

/** Makes the global `fetch`. `load` gives the bulk of its code. */
export function createFetch(load: () => typeof fetchWith) {
  return function fetch(input: unknown, init?: unknown): Promise<unknown> {
    link.customJson = true;
    return load()(start, input, init);
  };
}
