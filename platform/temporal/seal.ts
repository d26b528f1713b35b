// All that Temporal stores for a run is sealed: JSON, compressed, and with a key also encrypted and authenticated.
// The first byte is the format's version, and the second tells whether the rest is encrypted.
import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";
import { promisify } from "node:util";
import { deflateRaw, inflateRaw } from "node:zlib";
import { FabricError } from "../../guest-types/errors.js";

const VERSION = 1;
const CIPHER = "aes-256-gcm";
const IV_BYTES = 12;
const TAG_BYTES = 16;

function unreadable(id: string, reason: string, hint: string): FabricError {
  return new FabricError("unreadable_run", `Run ${id} ${reason}.`, { hint });
}

export class Sealer {
  constructor(private readonly secret: string | undefined) {}

  /** Tells keys apart without revealing them. */
  get keyId(): string {
    return this.secret ? this.#keyFor("key id").toString("hex", 0, 4) : "none";
  }

  async seal(id: string, value: unknown): Promise<Buffer> {
    const packed = await promisify(deflateRaw)(JSON.stringify(value), { level: 1 });
    if (!this.secret) return Buffer.concat([Buffer.of(VERSION, 0), packed]);
    const iv = randomBytes(IV_BYTES);
    const cipher = createCipheriv(CIPHER, this.#keyFor(id), iv);
    return Buffer.concat([Buffer.of(VERSION, 1), iv, cipher.update(packed), cipher.final(), cipher.getAuthTag()]);
  }

  /** With a key, what is not encrypted is refused, since anyone who can reach the server could have written it. */
  async open<Value>(id: string, sealed: Buffer): Promise<Value> {
    if (sealed[0] !== VERSION) throw unreadable(id, "was written by a newer fabric-exec", "Upgrade this one.");
    const hint = "Give every machine the same `temporal.keyFile`.";
    if (Boolean(sealed[1]) !== Boolean(this.secret))
      throw unreadable(id, sealed[1] ? "is encrypted, and no key is set" : "is not encrypted, and a key is set", hint);
    let packed = sealed.subarray(2);
    try {
      if (this.secret) {
        const decipher = createDecipheriv(CIPHER, this.#keyFor(id), packed.subarray(0, IV_BYTES));
        decipher.setAuthTag(packed.subarray(-TAG_BYTES));
        packed = Buffer.concat([decipher.update(packed.subarray(IV_BYTES, -TAG_BYTES)), decipher.final()]);
      }
    } catch {
      throw unreadable(id, "is encrypted with another key", hint);
    }
    return JSON.parse((await promisify(inflateRaw)(packed)).toString());
  }

  /** Each run has a key of its own, so that nothing can be copied from one run's history into another's. */
  #keyFor(id: string): Buffer {
    return Buffer.from(hkdfSync("sha256", this.secret as string, "fabric-exec", id, 32));
  }
}
