import { afterEach, expect } from "vitest";
import { checkErrors } from "../support/check-errors.js";
import { describeTable } from "../support/table.js";

const SOUND = ["works", "repaired", "further-works", "language"];
const UNSOUND = ["mistakes", "further-mistakes", "slips"];

// A program runs even if the check fails inside, so its outcome alone would hide that failure.
afterEach(() => expect(checkErrors()).toEqual([]));

for (const name of [...SOUND, ...UNSOUND, "data", "files", "habits", "shapes", "workflow"]) describeTable(name);
