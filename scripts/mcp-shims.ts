// Replaces the module from which the MCP SDK takes its platform's parts. That one loads a copy of Ajv for the client
// and another for the server. They check only what Fabric never hands to the SDK: output schemas and forms.
export { default as process } from "node:process";

export const CORS_IS_POSSIBLE = false;

export class DefaultJsonSchemaValidator {
  getValidator(): never {
    throw new Error("The MCP SDK is bundled without its JSON Schema validator.");
  }
}
