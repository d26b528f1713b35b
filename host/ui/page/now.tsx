import type { Now, RunningRow, TaskRow } from "../../wiring/view/types.js";
import { ActionButton } from "./actions.js";
import { count, dollars, runLink, tokens, visible } from "./format.js";
import { AgentLink, Elapsed, Empty, Output, Problem, Section, Status, Table } from "./parts.js";
import { Questions } from "./questions.js";
import { request } from "./request.js";
import { treeOrder } from "./tree-order.js";

const COLUMNS = {
  Name: "name",
  Status: "state",
  Doing: "",
  Claims: "",
  Model: "model wide",
  Tokens: "number wide",
  Cost: "number",
};

function Participants({ now: { participants, project } }: { now: Now }) {
  if (participants.length === 0)
    return <Empty>Nobody is at work. Sessions, their children and actors appear here as they start.</Empty>;
  const rows = treeOrder(
    participants.toSorted((a, b) => a.startedAt - b.startedAt),
    ({ id }) => id,
    ({ id, parentId, rootId }) => parentId ?? (rootId === id ? undefined : rootId),
  );
  return (
    <Table head={COLUMNS}>
      {rows.map(({ item, depth }) => (
        <tr key={item.id} class="participant">
          <td>
            <span class={depth > 0 ? "nested" : ""} style={{ "--depth": depth }}>
              {item.kind === "provider" ? visible(item.name) : <AgentLink agent={item} />}{" "}
              <span class="dim">{visible(item.label ?? item.kind)}</span>
            </span>
          </td>
          <td>
            <Status of={item.stale ? "stale" : item.status} />
          </td>
          <td>
            <code>{visible(item.currentTool)}</code>{" "}
            <span class="dim">{visible(item.message ?? item.phase ?? item.summary)}</span>
          </td>
          <td>
            {item.claims.map(({ path, reason }) => (
              <code key={path} class="claim" title={visible(reason ? `${path}: ${reason}` : path)}>
                {visible(path.startsWith(`${project}/`) ? path.slice(project.length + 1) : path)}
              </code>
            ))}
          </td>
          <td class="wide dim">{visible(item.model)}</td>
          <td class="number wide">{item.usage && tokens(item.usage.totalTokens)}</td>
          <td class="number">{item.usage && dollars(item.usage.cost)}</td>
        </tr>
      ))}
    </Table>
  );
}

function Program({ run, isWaiting }: { run: RunningRow; isWaiting: boolean }) {
  const hidden = run.activeCount - run.activeCalls.length;
  return (
    <article class="card">
      <header>
        <Status of={isWaiting ? "waiting" : "running"} />
        <a class="grow clipped plain" href={runLink(run.id)}>
          <code>{visible(run.brief)}</code>
        </a>
        <AgentLink agent={run.agent} />
        <span class="dim">
          {count(run.callCount, "call")} · <Elapsed since={run.startedAt} />
        </span>
        <ActionButton act={() => request("POST runs/:id/stop", { id: run.id })}>Stop</ActionButton>
      </header>
      {run.activeCalls.map(({ index, ref, summary, output }) => (
        <div key={index}>
          <p class="padded clipped">
            <code>
              <b>{visible(ref)}</b> {visible(summary)}
            </code>
          </p>
          {output && <Output text={output} isLive />}
        </div>
      ))}
      {hidden > 0 && (
        <p class="padded">
          <a href={runLink(run.id)}>{count(hidden, "more call")} in flight</a>
        </p>
      )}
    </article>
  );
}

function Task({ task }: { task: TaskRow }) {
  return (
    <article class="card">
      <header>
        <Status of="running" />
        <span class="grow clipped" title={visible(task.command)}>
          <code>{visible(task.command)}</code> <span class="dim">{visible(task.description)}</span>
        </span>
        <a href={runLink(task.runId)}>Open the run</a>
        <span class="dim">
          <Elapsed since={task.startedAt} />
        </span>
        <ActionButton act={() => request("POST tasks/:id/stop", { id: task.id })}>Stop</ActionButton>
      </header>
      {task.output && <Output text={task.output} isLive />}
    </article>
  );
}

export function NowScreen({ now }: { now: Now }) {
  return (
    <>
      {now.problems.map((problem) => (
        <Problem key={problem} message={problem} />
      ))}
      <Questions questions={now.questions} />
      <Section title="Participants">
        <Participants now={now} />
      </Section>
      <Section title="Running programs">
        <div class="stack">
          {now.running.map((run) => (
            <Program key={run.id} run={run} isWaiting={now.questions.some(({ runId }) => runId === run.id)} />
          ))}
        </div>
        {now.running.length === 0 && (
          <Empty>
            No program is running. Those that have ended are under <a href="#/runs">Runs</a>.
          </Empty>
        )}
      </Section>
      {now.tasks.length > 0 && (
        <Section title="Tasks">
          <div class="stack">
            {now.tasks.map((task) => (
              <Task key={task.id} task={task} />
            ))}
          </div>
        </Section>
      )}
    </>
  );
}
