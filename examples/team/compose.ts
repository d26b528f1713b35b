// Fan-in, a chain and a saved chain. First copy examples/team/agents to .pi/agents.
const brief = await agents.parallel({
  tasks: [
    ["scout", "Find where prices are rounded."],
    ["critic", "Find faults in the pricing tests."],
  ],
  synthesize: ["writer", "Make one brief of these."],
});
const plan = await agents.chain({
  steps: [
    { agent: "scout", task: "Find every use of the tax rate." },
    { agent: "planner", task: "Plan how to make it a setting." },
  ],
});
const saved = await agents.runChain({ name: "research-and-plan", input: "a move to integer cents" });
return {
  answers: [brief, plan, saved].map(({ final, error }) => final ?? error),
  available: (await agents.definitions()).map(({ name }) => name),
};
