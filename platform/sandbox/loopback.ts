// Lets the host reach a server on the sandbox's private loopback. Node cannot enter a network namespace, so a helper
// process in there makes each connection, and hands its socket over.

import type { ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import { unref } from "../process/runtime/unref.js";

/** It ends when the host does, since only its channel keeps it alive. */
export const CONNECTOR = `process.on("message", ({ id, host, port }) => {
  const socket = require("node:net").connect({ host, port, autoSelectFamily: true }, () => process.send(id, socket));
  socket.on("error", () => process.send(id));
});`;

export class Loopback {
  readonly #waiting = new Map<unknown, (socket: Socket | undefined) => void>();
  #helper: ChildProcess | undefined;
  #requests = 0;

  constructor(private readonly startHelper: () => ChildProcess) {}

  /** Gives undefined if nothing listens there. */
  connect(host: string, port: number): Promise<Socket | undefined> {
    const id = this.#requests++;
    return new Promise((resolve) => {
      this.#waiting.set(id, resolve);
      this.#helper ??= this.#start();
      this.#helper.send({ id, host, port });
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
    helper.on("message", (id, socket) => this.#answer(id, socket as Socket | undefined));
    unref(helper.on("error", onEnd).on("disconnect", onEnd), helper.channel);
    return helper;
  }

  #answer(id: unknown, socket: Socket | undefined): void {
    this.#waiting.get(id)?.(socket);
    this.#waiting.delete(id);
  }
}
