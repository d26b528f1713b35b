import { Type } from "@sinclair/typebox";
import { Fields } from "../../guest-types/fields.js";

export const PiSettings = Fields({
  declareTools: Type.Boolean({
    default: false,
    description:
      "Inside Pi, keeps Pi's tools declared beside `fabric_exec`. Direct calls of them do not cross the gate.",
  }),
});
