// Import this module on first use: execa takes a while to load.
import { execa } from "execa";

/** Runs a short command with only the environment given. A failure is reported in the result. */
export const captureOutput = execa({
  stdin: "ignore",
  extendEnv: false,
  reject: false,
  stripFinalNewline: false,
  // execa's clean-up would install signal handlers in the application that embeds us.
  cleanup: false,
});
