import { useState } from "preact/hooks";
import { dollars, time, tokens, visible } from "./format.js";
import { useLoaded } from "./live.js";
import { AgentLink, Empty, Problem, Section, Status, Table } from "./parts.js";
import { request } from "./request.js";

const PAGE_SIZE = 100;
const COLUMNS = {
  Status: "state",
  Name: "",
  Model: "name wide",
  Started: "date wide",
  Tokens: "number wide",
  Cost: "number",
};

export function AgentsScreen() {
  const [limit, setLimit] = useState(PAGE_SIZE);
  const { data, error } = useLoaded(() => request("GET agents", { limit }), [limit], "agents");
  return (
    <Section title="Agents" note="children and actors, at work or ended">
      <Problem message={error} />
      {data?.agents.length === 0 && (
        <Empty>
          No child has been started in this project. A program starts one with <code>agents.run</code> or{" "}
          <code>agents.spawn</code>.
        </Empty>
      )}
      {data && data.agents.length > 0 && (
        <Table head={COLUMNS}>
          {data.agents.map((agent) => (
            <tr key={agent.id}>
              <td>
                <Status of={agent.status} />
              </td>
              <td>
                <AgentLink agent={agent} /> {agent.kind === "actor" && <span class="tag">actor</span>}
                <span class="dim">{visible(agent.error)}</span>
              </td>
              <td class="wide dim">{visible(agent.model)}</td>
              <td class="date wide dim">{time(agent.startedAt)}</td>
              <td class="number wide">{tokens(agent.usage.totalTokens)}</td>
              <td class="number">{dollars(agent.usage.cost)}</td>
            </tr>
          ))}
        </Table>
      )}
      {data?.more && (
        <div class="pages">
          <button type="button" onClick={() => setLimit(limit + PAGE_SIZE)}>
            Show older
          </button>
        </div>
      )}
    </Section>
  );
}
