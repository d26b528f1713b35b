import { useEffect, useState } from "preact/hooks";
import type { RunQuery, RunRow } from "../../wiring/view/types.js";
import { duration, runLink, time, visible } from "./format.js";
import { useLoaded } from "./live.js";
import { AgentLink, Elapsed, Empty, Problem, Section, Status, Table } from "./parts.js";
import { queryOf, request } from "./request.js";
import { UsageChart } from "./usage-chart.js";

const TYPING_PAUSE_MS = 120;
const STATUSES: RunRow["status"][] = [
  "running",
  "completed",
  "failed",
  "rejected",
  "timed_out",
  "cancelled",
  "interrupted",
];
const COLUMNS = {
  Status: "state",
  Program: "",
  Changed: "files wide",
  Agent: "state wide",
  Started: "date",
  Took: "number wide",
};

const linkTo = (query: RunQuery): string => `#/runs?${queryOf(query)}`;

/** The filters are in the address, so that Back from a run returns to the same list. */
function Filters({ query }: { query: RunQuery }) {
  const [typed, setTyped] = useState<string>();
  const agents = useLoaded(() => request("GET agents", {}), []).data?.agents ?? [];
  const change = (more: RunQuery): void => location.replace(linkTo({ ...query, cursor: undefined, ...more }));
  useEffect(() => {
    if (typed === undefined) return;
    if (typed === (query.search ?? "")) return setTyped(undefined);
    const timer = setTimeout(() => change({ search: typed }), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed, linkTo(query)]);
  return (
    <search class="filters">
      <input
        id="search"
        type="search"
        class="grow"
        aria-label="Search runs"
        placeholder="Search code, results and changed paths  ( / )"
        value={typed ?? query.search ?? ""}
        onInput={(event) => setTyped(event.currentTarget.value)}
      />
      <select
        aria-label="Status"
        value={query.status ?? ""}
        onChange={(event) => change({ status: event.currentTarget.value as RunRow["status"] })}
      >
        <option value="">Any status</option>
        {STATUSES.map((status) => (
          <option key={status} value={status}>
            {status.replace("_", " ")}
          </option>
        ))}
      </select>
      <select
        aria-label="Agent"
        value={query.agent ?? ""}
        onChange={(event) => change({ agent: event.currentTarget.value })}
      >
        <option value="">Any agent</option>
        {query.agent && !agents.some(({ id }) => id === query.agent) && <option>{query.agent}</option>}
        {agents.map(({ id, name }) => (
          <option key={id} value={id}>
            {visible(name)}
          </option>
        ))}
      </select>
      <label>
        <input
          type="checkbox"
          checked={Boolean(query.changed)}
          onChange={(event) => change({ changed: event.currentTarget.checked })}
        />
        Changed files
      </label>
    </search>
  );
}

function Row({ run }: { run: RunRow }) {
  const [first, ...others] = run.changedFiles;
  return (
    <tr>
      <td>
        <Status of={run.status} />
      </td>
      <td>
        {run.undone && <span class="tag">undone</span>}
        {run.resumes && <span class="tag">resumed</span>}
        <a class="plain" href={runLink(run.id)}>
          <code>{visible(run.brief) || run.id}</code>
        </a>
      </td>
      <td class="wide" title={visible(run.changedFiles.join("\n"))}>
        <code>{visible(first)}</code>
        {others.length > 0 && <span class="dim"> and {run.changedMore ? "many" : others.length} more</span>}
      </td>
      <td class="wide">
        <AgentLink agent={run.agent} />
      </td>
      <td class="date dim">{time(run.startedAt)}</td>
      <td class="number wide">
        {run.status === "running" && <Elapsed since={run.startedAt} />}
        {run.status !== "running" && run.durationMs !== undefined && duration(run.durationMs)}
      </td>
    </tr>
  );
}

export function RunsScreen({ query }: { query: RunQuery }) {
  const { data, error } = useLoaded(() => request("GET runs", query), [linkTo(query)], "runs");
  return (
    <>
      <UsageChart />
      <Section title="Runs">
        <Filters query={query} />
        <Problem message={error} />
        {data && data.runs.length > 0 && (
          <Table head={COLUMNS}>
            {data.runs.map((run) => (
              <Row key={run.id} run={run} />
            ))}
          </Table>
        )}
        {data?.runs.length === 0 &&
          (queryOf(query) ? (
            <Empty>
              No run matches. Try fewer words, or <a href="#/runs">clear the filters</a>.
            </Empty>
          ) : (
            <Empty>
              No program has run in this project yet. Ask your agent for something, or try{" "}
              <code>fabric-exec run FILE</code>.
            </Empty>
          ))}
        <nav class="pages" aria-label="Pages">
          {query.cursor && <a href={linkTo({ ...query, cursor: undefined })}>← Newest</a>}
          {data?.next && <a href={linkTo({ ...query, cursor: data.next })}>Older →</a>}
        </nav>
      </Section>
    </>
  );
}
