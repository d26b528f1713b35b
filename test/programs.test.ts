import { describeTable } from "./support/table.js";

for (const name of ["works", "mistakes", "repaired", "habits"]) describeTable(name);
