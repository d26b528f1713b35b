import { hash } from "node:crypto";
import type { Entry } from "../backend.js";

/** This prime is small enough for the rolling hash to stay within exact integers. */
const CHAIN_MODULUS = 2 ** 47 - 115;

/** The digest leaves out the parent, so it is the same for an entry and its copy in a fork. */
export function digestOf({ id, role, time, text, operations }: Entry): number {
  const head = `${id} ${role} ${time} ${operations.length > 0 ? JSON.stringify(operations) : ""}\n`;
  return Number.parseInt(hash("sha1", head + text).slice(0, 12), 16);
}

export function extendChain(chain: number, digest: number): number {
  return (chain * 31 + digest) % CHAIN_MODULUS;
}
