import { describeTable } from "../../support/table.js";

describeTable("python-runaway", { kernel: "python" });
