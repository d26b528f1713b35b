import { describeTable } from "../support/table.js";

describeTable("works", { runtime: "native" });
describeTable("workflow", { runtime: "native" });
