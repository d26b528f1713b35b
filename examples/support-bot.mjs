// Agents whose tools are this program's own functions. It saves one of them in ./.pi/agents.
import { createFabric, defineAction, Type } from "fabric-exec";

const desk = {
  name: "desk",
  description: "The help desk.",
  actions: {
    notes: defineAction({
      description: "Search the desk's notes.",
      risk: "read",
      input: Type.Object({ topic: Type.String() }),
      run: ({ topic }) => [`On ${topic}: chains need oil every 300 km.`],
    }),
    mail: defineAction({
      description: "Send a mail to a customer.",
      risk: "write",
      input: Type.Object({ to: Type.String(), body: Type.String() }),
      run: ({ to, body }) => console.log(`mail to ${to}: ${body}`),
    }),
  },
};

const fabric = await createFabric({
  providers: [desk],
  allow: ["agent"],
  // A real one would ask a person.
  approve({ ref, agent }) {
    console.log(`approved ${ref} for ${agent?.name ?? "this program"}`);
    return "once";
  },
});

await fabric.call("agents.define", {
  name: "mailer",
  description: "Writes and sends a short mail.",
  systemPrompt: "Write two friendly sentences, then send them.",
  tools: ["desk.notes", "desk.mail"],
  maxTurns: 4,
  argKey: "customer",
  promptTemplate: "Remind {customer} to look after the chain.",
});
const { text } = await fabric.exec({ code: `return (await subagent.mailer({ customer: "ada@example.com" })).text` });
console.log(text);

await fabric.call("agents.define", {
  name: "support_bot",
  scope: "project",
  description: "Answers customers' questions.",
  systemPrompt: "Answer from the desk's notes alone.",
  tools: ["desk.notes", "desk.mail"],
  permissions: ["desk.notes", { tool: "desk.mail", requiresConfirmation: true }],
});
const answer = await fabric.call("agents.run", { agent: "support_bot", task: "Tell Bo how often to oil.", maxTurns: 5 });
console.log(`${answer.text} (${answer.toolCalls} tool calls)`);
await fabric.close();
