import type { Fabric } from "./fabric-types.js";

/** For a person: the end of a child's own log, or the latest messages of any other participant. */
export async function participantLog({ children, participant }: Fabric, id: string): Promise<string> {
  return (await children.log(id)) ?? ((await participant.log(id)) || "It has sent and received no messages.");
}
