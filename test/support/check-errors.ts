import { subscribe } from "node:diagnostics_channel";
import { CHECK_ERRORS } from "../../kernel/compile/internal-errors.js";

const messages = [];
subscribe(CHECK_ERRORS, (error) => messages.push(error.message));

/** The messages of the errors inside the check since the last call. */
export function checkErrors() {
  return messages.splice(0);
}
