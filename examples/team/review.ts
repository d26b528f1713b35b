// A review and a survey at the same time. First copy examples/team/agents to .pi/agents.
const survey = await agents.spawn({ agent: "scout", task: "Map how orders are stored." });
const review = await agents.run({ agent: "critic", task: "Review src/orders.ts for security defects.", tools: ["read"] });
const map = await agents.wait(survey.id);
return [review, map].map(({ name, status, text, error }) => `${name}: ${status === "completed" ? text : error}`);
