import { describeTable } from "./support/table.js";

const SOUND = ["works", "repaired", "further-works", "language"];
const UNSOUND = ["mistakes", "further-mistakes", "slips"];

for (const name of [...SOUND, ...UNSOUND, "data", "habits", "shapes"]) describeTable(name);
