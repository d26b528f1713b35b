/** Matches a program's replies to the requests that they answer. */
export class PendingRequests {
  readonly #open = new Map<string, { resolve(data: unknown): void; reject(error: Error): void }>();
  #serial = 0;

  send<Data>(send: (id: string) => void): Promise<Data> {
    const id = `${++this.#serial}`;
    return new Promise((resolve, reject) => {
      this.#open.set(id, { resolve, reject });
      send(id);
    });
  }

  settle(id: string, data: unknown, error: string | undefined): void {
    if (error === undefined) this.#open.get(id)?.resolve(data);
    else this.#open.get(id)?.reject(new Error(error));
    this.#open.delete(id);
  }
}
