import { setTimeout as delay } from "node:timers/promises";
import { errorMessage } from "../../../../guest-types/errors.js";
import { unlessAborted, within } from "../../../../platform/async.js";
import { Ended, LEFT_RUNNING } from "../../model/ended.js";
import type { HostedRun, HostedRunner, Liveness } from "../../model/hosted-runner.js";
import { AGENT_LIMITS, requireWithin } from "../../model/limits.js";
import type { Conversation, Launch } from "../../model/runner.js";

const LIVENESS_INTERVAL_MS = 2000;
const STOP_TIMEOUT_MS = 5000;

/** One hosted run. Its only `ask` starts the work or attaches to it, and lasts until the work ends. */
export class HostedConversation implements Conversation {
  readonly #run: HostedRun;
  readonly #answer: Promise<string>;
  #locator: unknown;
  /** The last of the requests to the service, which are made in order. It never rejects. */
  #requests: Promise<unknown> = Promise.resolve();
  #isConnected = false;
  #isSleeping: boolean | undefined;
  /** The service has said that the work is over, so there is nothing to stop. */
  #isOver = false;
  #isLost = false;

  constructor(
    private readonly runner: HostedRunner,
    private readonly launch: Launch,
  ) {
    this.#locator = launch.locator;
    let resolve: (text: string) => void;
    this.#answer = new Promise((settle) => (resolve = settle));
    this.#run = {
      ...launch,
      setSleeping: (isSleeping) => this.#setSleeping(isSleeping),
      finish: (text) => {
        this.#isOver = true;
        resolve(text);
      },
      fail: (error) => {
        this.#isOver = true;
        launch.fail(error);
      },
    };
  }

  async ask(task: string): Promise<string> {
    const isNew = this.#locator === undefined;
    if (isNew) await this.#request(() => this.#start(task));
    const text = await Promise.race([this.#answer, this.#watch()]);
    // A message that the service is about to refuse must not count as read.
    await within(this.#requests, STOP_TIMEOUT_MS);
    return text;
  }

  steer(message: string): Promise<unknown> {
    return this.#send("steer", message);
  }

  followUp(message: string): Promise<unknown> {
    return this.#send("followUp", message);
  }

  setSleeping(isSleeping: boolean): Promise<unknown> {
    return this.#request(() => this.runner[isSleeping ? "sleep" : "wake"]?.(this.#locator));
  }

  async close(): Promise<void> {
    if (this.#locator === undefined || this.launch.signal.reason === LEFT_RUNNING) return;
    if (!this.#isOver) await this.#stop();
    const outcome = this.#isLost || !this.#isOver ? "indeterminate" : undefined;
    this.launch.learned({ sleeping: undefined, outcome });
    this.launch.saveLocator(undefined);
  }

  #request(send: () => unknown): Promise<unknown> {
    const sent = this.#requests.then(() => {
      this.launch.signal.throwIfAborted();
      return send();
    });
    this.#requests = sent.catch(() => {});
    return unlessAborted(sent, this.launch.signal);
  }

  #send(kind: "steer" | "followUp", message: string): Promise<unknown> {
    return this.#request(() => this.runner[kind]?.(this.#locator, message)).catch((error) => {
      this.launch.log(`[${kind} was not delivered] ${errorMessage(error)}`);
      throw error;
    });
  }

  async #start(task: string): Promise<void> {
    const { runner, launch } = this;
    const json: string | undefined = JSON.stringify(await runner.prepare(this.#run));
    if (json === undefined) throw new Error(`\`prepare\` of the runner "${runner.name}" must give a JSON locator.`);
    requireWithin("The runner's locator", Buffer.byteLength(json), "bytes", AGENT_LIMITS.locatorBytes);
    launch.signal.throwIfAborted();
    // The runner gets the locator as a later Fabric would read it.
    const locator = JSON.parse(json);
    launch.saveLocator(locator);
    this.#locator = locator;
    await runner.start(locator, this.#run, task);
    this.#isConnected = true;
  }

  /** Rejects when the service no longer has the work, or the child has ended. */
  async #watch(): Promise<never> {
    const { launch } = this;
    if (this.#isConnected) await delay(LIVENESS_INTERVAL_MS, undefined, { signal: launch.signal });
    for (let lastProblem = ""; ; await delay(LIVENESS_INTERVAL_MS, undefined, { signal: launch.signal })) {
      const liveness = await this.#check().catch((error) => {
        const problem = `[The runner could not be reached] ${errorMessage(error)}`;
        if (problem !== lastProblem) launch.log(problem);
        lastProblem = problem;
      });
      if (this.#isOver) continue;
      if (liveness === "cancelled") {
        this.#isOver = true;
        throw new Ended("stopped", "Its runner reports that it was cancelled.");
      }
      this.#isLost = liveness === "interrupted" || liveness === "unknown";
      if (this.#isLost) throw new Error(`Its runner reports it as ${liveness}, so how far it got is unknown.`);
    }
  }

  async #check(): Promise<Liveness> {
    const liveness = await this.runner.liveness(this.#locator);
    this.launch.signal.throwIfAborted();
    const isAtWork = liveness === "running" || liveness === "sleeping";
    if (!this.#isConnected && (isAtWork || liveness === "settled")) {
      await this.runner.attach(this.#locator, this.#run);
      this.#isConnected = true;
    }
    if (isAtWork) this.#setSleeping(liveness === "sleeping");
    return liveness;
  }

  #setSleeping(sleeping: boolean): void {
    if (this.launch.signal.aborted || sleeping === this.#isSleeping) return;
    this.#isSleeping = sleeping;
    this.launch.learned({ sleeping });
  }

  async #stop(): Promise<void> {
    const stop = async (): Promise<void> => {
      // A stop that overtook `start` would find nothing to stop. Any other request need not be waited for.
      if (!this.#isConnected) await this.#requests;
      if ((await this.runner.stop(this.#locator)).confirmed) this.#isOver = true;
    };
    const stopping = stop().catch((error) => this.launch.log(`[stop failed] ${errorMessage(error)}`));
    await within(stopping, STOP_TIMEOUT_MS);
    if (!this.#isOver) this.launch.log("[The runner has not confirmed the stop, so the work may go on.]");
  }
}
