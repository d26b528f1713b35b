import { NATIVE_RUNTIMES } from "../support/runtimes.js";
import { describeTable } from "../support/table.js";

for (const runtime of NATIVE_RUNTIMES) {
  describeTable("works", { runtime });
  describeTable("workflow", { runtime });
}
