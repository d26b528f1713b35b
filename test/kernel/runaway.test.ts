import { describeTable } from "../support/table.js";

describeTable("runaway");
