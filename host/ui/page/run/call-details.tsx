import { tryOr } from "../../../../platform/try-or.js";
import type { ApprovalAnswer } from "../../../model/approval.js";
import type { Conflict } from "../../../model/outcome.js";
import type { ViewCall } from "../../../wiring/view/types.js";
import { duration, runLink, visible } from "../format.js";
import { Output, Problem, Status } from "../parts.js";
import { Highlighted } from "./code.js";

const ANSWERS: Record<ApprovalAnswer, string> = {
  once: "Allowed once",
  session: "Allowed for the session",
  "session-rule": "Allowed by a new rule for the session",
  "project-rule": "Allowed by a new rule for the project",
  "project-sandbox": "Allowed, with the sandbox for the project",
  deny: "Refused when asked",
};

/** Long arguments have been cut, and no longer parse. */
const indented = (json: string): string => tryOr(() => JSON.stringify(JSON.parse(json), null, 2), json);

export function CallDetails({ call, runId, conflicts }: { call: ViewCall; runId: string; conflicts: Conflict[] }) {
  return (
    <section class="card call-details" aria-label="Selected call">
      <header>
        <code>
          <b>{visible(call.ref)}</b>
        </code>
        <Status of={call.outcome} />
        <span class="row facts grow">
          <span>Call {call.index + 1}</span>
          <span>Risk: {call.risk}</span>
          <span>Began at {duration(call.startMs)}</span>
          {call.outcome !== "running" && <span>Took {duration(call.durationMs)}</span>}
          {call.approval && <span>{ANSWERS[call.approval]}</span>}
          {call.confined && <span>In the sandbox</span>}
          {call.replayed && <span>Answered from the journal</span>}
        </span>
      </header>
      <Problem message={call.error && `${call.error.code}: ${call.error.message}`} />
      {conflicts.map(({ calls, resource }, index) => (
        <p key={index} class="warning">
          In flight together with{" "}
          {calls
            .filter((other) => other.runId !== runId || other.index !== call.index)
            .map((other) => (
              <span key={`${other.runId} ${other.index}`}>
                call {other.index + 1}, <code>{visible(other.ref)}</code>
                {other.runId !== runId && <a href={runLink(other.runId)}> of another run</a>}
              </span>
            ))}
          . {resource === "*" ? "Both may have touched the same thing" : `Both touched ${visible(resource)}`}, so their
          order may have mattered.
        </p>
      ))}
      <div class="output">
        {call.args ? <Highlighted code={indented(call.args)} language="json" /> : <pre>{visible(call.summary)}</pre>}
      </div>
      {call.output && <Output text={call.output} isLive />}
    </section>
  );
}
