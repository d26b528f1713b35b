// A client's roots: the folders that it says it works in.
import { statSync } from "node:fs";
import { fileURLToPath } from "node:url";
import {
  type InputRequiredResult,
  inputRequired,
  inputResponse,
  METHOD_NOT_FOUND,
  type Server,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { errorMessage, FabricError } from "../../guest-types/errors.js";

export const ROOTS_STATE = "roots";
const ROOTS_TIMEOUT_MS = 10_000;

export type Roots = readonly { uri: string }[];

function noRoots(reason: string): FabricError {
  return new FabricError("usage", `The client did not give its roots, so the workspace is unknown: ${reason}.`, {
    hint: "The user can name it with --cwd.",
  });
}

/** The first root that is a folder on this machine. */
export function firstFolder(roots: Roots): string | undefined {
  for (const { uri } of roots) {
    try {
      const path = fileURLToPath(uri);
      if (statSync(path).isDirectory()) return path;
    } catch {
      // The root has another scheme or host, or does not exist here.
    }
  }
  return undefined;
}

/** On revision 2026-07-28, the answer to a call that asks the client to send it again with its roots. */
export function rootsRequest(): InputRequiredResult {
  return inputRequired({ requestState: ROOTS_STATE, inputRequests: { [ROOTS_STATE]: inputRequired.listRoots() } });
}

export function rootsIn({ inputResponses }: ServerContext["mcpReq"]): Roots {
  const response = inputResponse(inputResponses, ROOTS_STATE);
  if (response.kind !== "roots") throw noRoots("its reply holds none");
  return response.roots;
}

/** On the revisions up to 2025-11-25, the roots are requested once, and again after the client announces a change. */
export class ClientRoots {
  #roots: Promise<Roots> | undefined;

  constructor(private readonly server: Server) {
    server.setNotificationHandler("notifications/roots/list_changed", () => {
      this.#roots = undefined;
    });
  }

  async list(): Promise<Roots> {
    if (!this.server.getClientCapabilities()?.roots) return [];
    this.#roots ??= this.#request();
    const requested = this.#roots;
    const roots = await requested.catch((error) => {
      if (this.#roots === requested) this.#roots = undefined;
      throw error;
    });
    // The client may have announced a change while the request was under way.
    return this.#roots === requested ? roots : this.list();
  }

  async #request(): Promise<Roots> {
    try {
      return (await this.server.listRoots(undefined, { timeout: ROOTS_TIMEOUT_MS })).roots;
    } catch (error) {
      // The client declares roots, but does not implement them.
      if (Object(error).code === METHOD_NOT_FOUND) return [];
      throw noRoots(errorMessage(error));
    }
  }
}
