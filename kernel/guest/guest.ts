import type { Bridge, Guest, Reply } from "../protocol.js";
import { tokens } from "./budget.js";
import { settleCall, unexamined } from "./calls.js";
import { installConsole } from "./console.js";
import { fail, onIdle, runToEnd } from "./ending.js";
import { guardPromises } from "./guards.js";
import { defineHidden, link } from "./link.js";
import { installNamespaces } from "./namespaces.js";
import { calling, thrown } from "./origins.js";
import { watchGenerators, watchPromises } from "./promise-patches.js";
import { task, track } from "./promises.js";
import { installClockAndRandom, setReplayInputs } from "./replay-inputs.js";
import { withHeading } from "./stack-heading.js";
import { fireTimer, installTimers } from "./timers.js";

function caught(value: unknown): unknown {
  link.reword(value);
  return value;
}

/** The hooks that instrumented code calls as `__fabric`. */
const HOOKS = { task, track, calling, unexamined, thrown, caught, watchGenerators, withHeading };

/** Makes this realm a guest for one program. `mayWake` tells whether the realm has work of its own under way. */
export function createGuest(bridge: Bridge, mayWake: () => boolean): Guest {
  link.bridge = bridge;
  watchPromises();
  guardPromises();
  installTimers();
  installClockAndRandom();
  installConsole();
  return {
    start(start, program) {
      link.customJson = start.customJson;
      setReplayInputs(start);
      if (start.tokenBudget) tokens.total = start.tokenBudget;
      installNamespaces(start.namespaces);
      defineHidden(globalThis, { π: Object.freeze(start.payloads) });
      const names = start.namespaces.map(({ name }) => name);
      void runToEnd(() => (program as (given: typeof HOOKS) => Promise<unknown>)(HOOKS), names);
    },
    receive(input) {
      try {
        if (typeof input === "number") fireTimer(input);
        else for (let i = 0; i < input.length; i++) settleCall(input[i] as Reply);
      } catch (error) {
        fail(error);
      }
    },
    idle: () => onIdle(mayWake()),
  };
}
