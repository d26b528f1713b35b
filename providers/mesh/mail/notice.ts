// The notice that tells a root's model who else is at work in the project.

import type { Kernel } from "../../../guest-types/kernels.js";
import type { Participant } from "../../../guest-types/mesh/participant.js";
import { spell } from "../../../platform/declarations/wording.js";
import { escapeControls } from "../../../platform/terminal.js";
import { oneLine } from "../../../platform/values/clip.js";
import { escapeXml } from "./envelope.js";

const LISTED_PEERS = 12;
/** A peer that is back within this time, as after a reload, has not left. */
export const GRACE_MS = 20_000;
const ADVICE =
  "Leave changes that are not yours alone. Before sweeping edits, checkouts, resets or installs, ask them with " +
  "agents.steer(id, text). mesh.claim({paths}) reserves files.";

export interface PeerNotice {
  text: string;
  /** The label of each peer that the model knows of after this notice, by id. */
  peers: Record<string, string>;
}

const field = (text: string): string => escapeXml(escapeControls(oneLine(text, 200)));

/** `roots` are the other roots, with those that have only just ended. Undefined if the model knows them already. */
export function peerNotice(
  roots: Participant[],
  known: PeerNotice["peers"],
  cwd: string,
  kernel: Kernel,
): PeerNotice | undefined {
  const present = roots.filter(({ id, stale }) => !stale || id in known);
  const peers = Object.fromEntries(present.map(({ id, label = id }) => [id, label]));
  const left = Object.keys(known).flatMap((id) => (id in peers ? [] : field(`${known[id]}`)));
  if (left.length === 0 && present.every(({ id }) => id in known)) return undefined;
  const rows = present
    .slice(0, LISTED_PEERS)
    .map((peer) => `- ${field(`${peer.label} ${peer.id}`)}${peer.cwd === cwd ? "" : ` in ${field(`${peer.cwd}`)}`}`);
  const more = present.length - rows.length;
  const lines = [
    "<fabric-peers>",
    `A notice from the host, which needs no answer. ${present.length > 0 ? "Other agents" : "No other agents"} work in this project${present.length > 0 ? ":" : " now."}`,
    ...rows,
    more > 0 && `and ${more} more, which agents.peers() lists.`,
    left.length > 0 && `Left: ${oneLine(left.join(", "), 300)}.`,
    present.length > 0 && spell(kernel, ADVICE),
    "</fabric-peers>",
  ];
  return { text: lines.filter(Boolean).join("\n"), peers };
}
