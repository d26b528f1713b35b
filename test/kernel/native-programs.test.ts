import { describeTable } from "../support/table.js";

describeTable("works", { runtime: "native" });
