import { useEffect, useState } from "preact/hooks";
import type { Now, RunView } from "../../../wiring/view/types.js";
import { ActionButton } from "../actions.js";
import { FileDiffs } from "../diff.js";
import { count, duration, runLink, time, visible } from "../format.js";
import { useLoaded } from "../live.js";
import { AgentLink, Elapsed, Empty, Output, Problem, Section, Status } from "../parts.js";
import { Questions } from "../questions.js";
import { request } from "../request.js";
import { Code } from "./code.js";
import { NotUndone, ResumeDialog, UndoDialog } from "./dialogs.js";
import { Waterfall } from "./waterfall.js";

const OUTPUT_REFRESH_MS = 150;

function merge(previous: RunView, next: RunView): RunView {
  const calls = new Map([...previous.calls, ...next.calls].map((call) => [call.index, call]));
  return {
    ...next,
    code: previous.code,
    calls: next.calls.length > 0 ? [...calls.values()].sort((a, b) => a.index - b.index) : previous.calls,
    logs: [...previous.logs.slice(0, next.logsFrom), ...next.logs],
  };
}

function Title({ run }: { run: RunView }) {
  const [dialog, setDialog] = useState<"undo" | "resume">();
  const close = (): void => setDialog(undefined);
  return (
    <header class="title">
      <div class="row">
        <h1>
          Run <code>{run.id}</code>
        </h1>
        <span class="grow">
          <Status of={run.status} /> {run.undone && <span class="tag">undone</span>}
        </span>
        <span class="row">
          {run.can.stop && <ActionButton act={() => request("POST runs/:id/stop", { id: run.id })}>Stop</ActionButton>}
          {run.can.resume && (
            <button type="button" onClick={() => setDialog("resume")}>
              Resume…
            </button>
          )}
          {run.can.undo && (
            <button type="button" onClick={() => setDialog("undo")}>
              Undo…
            </button>
          )}
        </span>
      </div>
      <div class="row facts">
        {run.error && (
          <span class="removed" title={visible(run.error.message)}>
            <code>{visible(run.error.code)}</code> {run.error.line && `at line ${run.error.line}`}
          </span>
        )}
        {run.code === undefined && <code>{visible(run.brief)}</code>}
        <span>Started {time(run.startedAt)}</span>
        {run.status === "running" ? (
          <span>
            Running for <Elapsed since={run.startedAt} />
          </span>
        ) : (
          run.durationMs !== undefined && <span>Took {duration(run.durationMs)}</span>
        )}
        {run.workspace && <span>In {visible(run.workspace)}</span>}
        {run.agent && (
          <span>
            By <AgentLink agent={run.agent} />
          </span>
        )}
        {run.resumes && <a href={runLink(run.resumes)}>Resumes an earlier run</a>}
        {run.resumedBy && <a href={runLink(run.resumedBy)}>Resumed by a later run</a>}
        {run.started.length > 0 && <span>Started runs:</span>}
        {run.started.map((id) => (
          <a key={id} href={runLink(id)}>
            {id}
          </a>
        ))}
        {run.children.length > 0 && <span>Children:</span>}
        {run.children.map((child) => (
          <AgentLink key={child.id} agent={child} />
        ))}
      </div>
      {dialog === "undo" && <UndoDialog run={run} onClose={close} />}
      {dialog === "resume" && <ResumeDialog run={run} onClose={close} />}
    </header>
  );
}

function Changes({ run }: { run: RunView }) {
  const { id, changeCount, undone } = run;
  const { data, error } = useLoaded(() => request("GET runs/:id/diff", { id }), [id, changeCount, undone]);
  if (!error && !data?.files.length && run.uncovered.length === 0) return null;
  return (
    <Section title="Changes" note={data && count(data.files.length, "file")}>
      <Problem message={error} />
      <FileDiffs files={data?.files ?? []} />
      <NotUndone irreversible={[]} uncovered={run.uncovered} />
    </Section>
  );
}

export function RunScreen({ id, now }: { id: string; now?: Now }) {
  const {
    data: run,
    error,
    reload,
  } = useLoaded<RunView>(
    async (previous) => {
      const next = await request("GET runs/:id", { id, after: previous?.position });
      return previous ? merge(previous, next) : next;
    },
    [id],
    "runs",
    "agents",
  );
  // No event tells of a command's output.
  const mayPrint =
    run?.status === "running" && run.calls.some((call) => call.outcome === "running" && call.risk !== "read");
  useEffect(() => {
    if (!mayPrint || error) return;
    const timer = setInterval(reload, OUTPUT_REFRESH_MS);
    return () => clearInterval(timer);
  }, [mayPrint, error]);
  if (!run)
    return (
      <Problem message={error}>
        <a href="#/runs">See all runs.</a>
      </Problem>
    );
  const isRunning = run.status === "running";
  return (
    <>
      <Title run={run} />
      <Problem message={error} />
      <Questions questions={now?.questions.filter(({ runId }) => runId === id) ?? []} />
      <div class="columns source-and-result">
        {run.code !== undefined && (
          <Section title="Code" note={run.kernel === "python" ? "Python" : "TypeScript"}>
            <Code code={run.code} language={run.kernel} failingLine={run.error?.line} />
          </Section>
        )}
        <Section title="Shown to the model">
          {!run.text ? (
            <Empty>{isRunning ? "The result appears when the run ends." : "The run left no result."}</Empty>
          ) : (
            <div class="card">
              <Output text={run.text} />
            </div>
          )}
        </Section>
      </div>
      <Waterfall run={run} />
      <Changes run={run} />
      {run.logs.length > 0 && (
        <Section title="Logs" note={count(run.logs.length, "line")}>
          <div class="card">
            <Output text={run.logs.join("\n")} isLive={isRunning} />
          </div>
        </Section>
      )}
    </>
  );
}
