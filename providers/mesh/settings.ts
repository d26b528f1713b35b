import { Type } from "@sinclair/typebox";
import { Fields } from "../../guest-types/fields.js";

export const MeshSection = Fields({
  enabled: Type.Boolean({
    default: true,
    description:
      "Pi sessions, MCP servers and hosts with `participant` join their project's directory when they start.",
  }),
  peerNotices: Type.Boolean({ default: true, description: "Tells the model when its peers have changed." }),
});
