// Lets the host reach a server on the sandbox's private loopback. Node cannot enter a network namespace, so a helper
// process in there makes each connection, and hands its socket over.

import type { ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import { FabricError } from "../../guest-types/errors.js";
import { unref } from "../process/runtime/unref.js";

/** It ends when the host does, since only its channel keeps it alive. */
export const CONNECTOR = `process.on("message", ({ id, host, port, takesSockets }) => {
  const onConnect = () => process.send({ id, listens: true }, takesSockets ? socket : void socket.destroy());
  const socket = require("node:net").connect({ host, port, autoSelectFamily: true }, onConnect);
  socket.on("error", () => process.send({ id }));
});`;

/** Bun 1.3 crashes when it is handed a socket. */
const TAKES_SOCKETS = !/^1\.[0-4]\./.test(process.versions.bun ?? "");

export class Loopback {
  readonly #waiting = new Map<unknown, (socket: Socket | undefined, listens?: boolean) => void>();
  #helper: ChildProcess | undefined;
  #requests = 0;

  constructor(private readonly startHelper: () => ChildProcess) {}

  /** Gives undefined if nothing listens there. */
  connect(host: string, port: number): Promise<Socket | undefined> {
    const id = this.#requests++;
    return new Promise((resolve, reject) => {
      this.#waiting.set(id, (socket, listens) => {
        if (TAKES_SOCKETS || !listens) return resolve(socket);
        const message = "A request to a server in the commands' sandbox needs Node, or Bun 1.5 or later.";
        reject(new FabricError("unsupported", message, { hint: "Make it from a command, as with curl." }));
      });
      this.#helper ??= this.#start();
      this.#helper.send({ id, host, port, takesSockets: TAKES_SOCKETS });
    });
  }

  close(): void {
    this.#helper?.kill("SIGKILL");
    this.#helper = undefined;
    for (const id of this.#waiting.keys()) this.#answer(id, undefined);
  }

  #start(): ChildProcess {
    const helper = this.startHelper();
    const onEnd = (): unknown => this.#helper === helper && this.close();
    helper.on("message", ({ id, listens }: { id: number; listens?: boolean }, socket) =>
      this.#answer(id, socket as Socket | undefined, listens),
    );
    unref(helper.on("error", onEnd).on("disconnect", onEnd), helper.channel);
    return helper;
  }

  #answer(id: unknown, socket: Socket | undefined, listens?: boolean): void {
    this.#waiting.get(id)?.(socket, listens);
    this.#waiting.delete(id);
  }
}
