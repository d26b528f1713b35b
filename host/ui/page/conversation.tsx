import { useMemo, useState } from "preact/hooks";
import { tryOr } from "../../../platform/try-or.js";
import type { Conversation, Now, Turn } from "../../wiring/view/types.js";
import { ActionButton, useAction } from "./actions.js";
import { dollars, runLink, time, tokens, visible } from "./format.js";
import { useLoaded } from "./live.js";
import { Empty, Output, Problem, Status, useFollowEnd } from "./parts.js";
import { Questions } from "./questions.js";
import { queryOf, request } from "./request.js";

const ROLES = { user: "User", assistant: "Assistant", tool_call: "Call", tool_result: "Result", note: "Note" };

/** A field on each line, so that code and commands read as they were written. */
function fieldLines(json: string): string {
  const line = ([name, value]: [string, unknown]) =>
    `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`;
  return tryOr(() => Object.entries(JSON.parse(json)).map(line).join("\n"), json);
}

/** An actor is sent JSON. Of a plain message, only the sender and the text are shown. */
function actorMessage(json: string): string {
  return tryOr(() => {
    const sent = JSON.parse(json);
    const isPlain = sent.source === "direct" && Object.keys(sent.payload).join() === "message";
    return isPlain ? `From ${sent.from.name}: ${sent.payload.message}` : fieldLines(json);
  }, json);
}

function TurnRow({ turn, isActor }: { turn: Turn; isActor: boolean }) {
  const isTool = turn.role === "tool_call" || turn.role === "tool_result";
  const text = turn.role === "tool_call" ? fieldLines(turn.text) : turn.text;
  return (
    <li class={`turn ${turn.role}`}>
      <span class={turn.isError ? "removed" : "dim"}>{turn.isError ? "Error" : ROLES[turn.role]}</span>
      {isTool ? (
        <details class="card" open={turn.isError}>
          <summary>
            <code class="clipped">
              <b>{visible(turn.tool)}</b> <span class="dim">{visible(text.slice(0, 200))}</span>
            </code>
          </summary>
          <Output text={text} />
        </details>
      ) : (
        <p>{visible(isActor && turn.role === "user" ? actorMessage(text) : text)}</p>
      )}
      <span class="dim wide">{turn.at && time(turn.at)}</span>
    </li>
  );
}

function Turns({ turns, isActor }: { turns: Turn[]; isActor: boolean }) {
  const rows = useMemo(
    () => turns.map((turn, index) => <TurnRow key={index} turn={turn} isActor={isActor} />),
    [turns, isActor],
  );
  return (
    <ol class="card turns" aria-label="Conversation" ref={useFollowEnd<HTMLOListElement>(true)}>
      {rows}
    </ol>
  );
}

function MessageBox({ id, isAtWork }: { id: string; isAtWork: boolean }) {
  const [text, setText] = useState("");
  const { isBusy, start } = useAction();
  const isBlocked = isBusy || text.trim() === "";
  function send(delivery: "steer" | "followUp"): void {
    if (isBlocked) return;
    start(async () => {
      const done = await request("POST agents/:id/message", { id, text, delivery });
      setText((current) => (current === text ? "" : current));
      return done;
    });
  }
  // What has been typed stays when the agent ends.
  if (!isAtWork && text === "") return <p class="dim">This agent is not at work, so it takes no messages.</p>;
  return (
    <div class="stack">
      <textarea
        aria-label="Message"
        placeholder="Write a message. Ctrl+Enter steers."
        rows={3}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
        onKeyDown={(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && send("steer")}
      />
      <div class="row">
        <button type="button" class="primary" aria-disabled={isBlocked} onClick={() => send("steer")}>
          Steer
        </button>
        <button type="button" aria-disabled={isBlocked} onClick={() => send("followUp")}>
          Follow up
        </button>
        <span class="dim">A steer arrives before its next step, and a follow-up when it has finished.</span>
      </div>
    </div>
  );
}

export function ConversationScreen({ id, now }: { id: string; now?: Now }) {
  const { data, error } = useLoaded<Conversation>(
    async (previous, again) => {
      const next = await request("GET agents/:id", { id, after: previous?.position });
      if (next.more) again();
      if (!previous) return next;
      return { ...next, turns: next.turns.length > 0 ? [...previous.turns, ...next.turns] : previous.turns };
    },
    [id],
    "agents",
  );
  if (!data)
    return (
      <Problem message={error}>
        <a href="#/agents">See all agents.</a>
      </Problem>
    );
  const { agent, name, turns } = data;
  const participant = now?.participants.find((each) => each.id === id && !each.stale && !each.finishedAt);
  const status = agent?.status ?? participant?.status;
  // An actor that has no process is not in the directory, but a message starts it again.
  const isAtWork = participant !== undefined || (agent?.kind === "actor" && status !== "stopped");
  const canStop = isAtWork && (agent !== undefined || participant?.capabilities.includes("stop"));
  return (
    <>
      <header class="title">
        <div class="row">
          <h1>{visible(name)}</h1>
          <span class="grow">{status && <Status of={status} />}</span>
          {canStop && <ActionButton act={() => request("POST agents/:id/stop", { id })}>Stop</ActionButton>}
        </div>
        {agent && (
          <div class="row facts">
            {agent.model && <span>{visible(agent.model)}</span>}
            <span>Started {time(agent.startedAt)}</span>
            <span>{tokens(agent.usage.totalTokens)} tokens</span>
            <span>{dollars(agent.usage.cost)}</span>
            {agent.runId && <a href={runLink(agent.runId)}>The run that started it</a>}
            <a href={`#/runs?${queryOf({ agent: id })}`}>Its programs</a>
          </div>
        )}
      </header>
      <Problem message={error ?? agent?.error} />
      <Questions questions={now?.questions.filter((question) => question.agent?.id === id) ?? []} />
      {turns.length > 0 ? (
        <Turns turns={turns} isActor={agent?.kind === "actor"} />
      ) : (
        <Empty>
          {agent ? "Nothing has been said yet." : "This session has had no mail. Its own window has its conversation."}
        </Empty>
      )}
      <MessageBox id={id} isAtWork={isAtWork} />
    </>
  );
}
