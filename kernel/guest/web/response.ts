import { Headers } from "./headers.js";

/** What the action behind `fetch` gives. `base64` is there unless the bytes are `body` in UTF-8. */
export interface FetchResult {
  ok: boolean;
  status: number;
  statusText: string;
  url: string;
  redirected: boolean;
  headers: Record<string, string>;
  body: string;
  base64?: string;
}

const QUOTED_CHARS = 100;

function noStreams(): never {
  throw new TypeError(
    "A response's body is not data, and cannot be streamed. Use `await response.text()`, json() or bytes().",
  );
}

/** The whole body has arrived, so it may be read any number of times. `Promise.try` makes promises that the guest watches. */
export class Response {
  readonly headers = new Headers();
  readonly #result: FetchResult;

  constructor(result: FetchResult) {
    const { headers, body, base64, ...fields } = result;
    Object.assign(this, fields);
    for (const [name, lines] of Object.entries(headers))
      for (const value of lines.split("\n")) this.headers.append(name, value);
    this.#result = result;
  }

  get body(): object {
    return {
      cancel: () => Promise.resolve(),
      getReader: noStreams,
      toJSON: noStreams,
      [Symbol.asyncIterator]: noStreams,
    };
  }
  text(): Promise<string> {
    return Promise.try(() => this.#text());
  }
  json(): Promise<unknown> {
    return Promise.try(() => {
      const text = this.#text();
      try {
        return JSON.parse(text);
      } catch (error) {
        const start = `Its status is ${this.#result.status}, and it starts ${JSON.stringify(text.slice(0, QUOTED_CHARS))}`;
        throw new SyntaxError(`The response is not JSON: ${(error as Error).message}. ${start}.`);
      }
    });
  }
  bytes(): Promise<Uint8Array> {
    return Promise.try(() => this.#bytes());
  }
  arrayBuffer(): Promise<ArrayBuffer> {
    return Promise.try(() => this.#bytes().buffer);
  }
  clone(): Response {
    return new Response(this.#result);
  }
  /** A returned response is the action's result, so the model gets that action's view. */
  toJSON(): FetchResult {
    return this.#result;
  }

  #text(): string {
    const { body, base64 } = this.#result;
    return body || base64 === undefined ? body : new TextDecoder().decode(this.#bytes());
  }
  #bytes(): Uint8Array<ArrayBuffer> {
    const { body, base64 } = this.#result;
    // The copy has a buffer of its own, which one of Node's small Buffers has not.
    return new Uint8Array(base64 === undefined ? Buffer.from(body) : Buffer.from(base64, "base64"));
  }
}
