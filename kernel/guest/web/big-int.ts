import { defineHidden } from "../link.js";

/** The engine's `BigInt.asUintN` gives a negative number from 32 bits up, which breaks every 64-bit hash. */
export function repairBigInt(): void {
  const { asIntN } = BigInt;
  defineHidden(BigInt, {
    asUintN(bits: number, value: bigint): bigint {
      const signed = asIntN(bits, value);
      return signed < 0n ? signed + (1n << BigInt(Math.trunc(bits))) : signed;
    },
  });
}
