// A supervisor that watches a Pi session and speaks only when it must. Have the model send this program, with the goal
// in the payload `goal`.
const { name, status } = await agents.create({
  name: "supervisor",
  instructions: `Watch this session until its goal is met and tested. The goal: ${π.goal}
Stay silent while the work goes well. Send a message if it drifts, or is blocked by an error. Stop once you have checked that it is done.`,
  events: ["agent_settled", "tool_error"],
  responseMode: "directive",
  delivery: "steer",
  triggerTurn: true,
  tools: ["read", "grep", "find", "ls"],
  // Advice on an earlier request of the user's would only mislead.
  validWhile: ({ activation, current }) => activation.kind !== "hostEvent" || activation.taskRevision === current.taskRevision,
});
return `${name} is ${status}.`;
