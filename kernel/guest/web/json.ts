import { defineHidden } from "../link.js";
import { callBuiltin } from "./call-builtin.js";

const { defineProperty } = Object;

/** Node is asked only once the message is read, since programs also parse just to see whether a text is JSON. */
function addPosition(error: SyntaxError, text: string): void {
  const { message: plain } = error;
  let message: string | undefined;
  defineProperty(error, "message", {
    get: () => (message ??= callBuiltin("jsonErrorMessage", `${text}`) ?? plain),
    set: (given) => (message = given),
  });
}

/** The engine's message for bad JSON does not say where the fault is. */
export function repairJson(): void {
  const { parse: nativeParse } = JSON;
  defineHidden(JSON, {
    parse(text: string, reviver?: Parameters<typeof nativeParse>[1]): unknown {
      try {
        return nativeParse(text, reviver);
      } catch (error) {
        if (error instanceof SyntaxError) addPosition(error, text);
        throw error;
      }
    },
  });
}
