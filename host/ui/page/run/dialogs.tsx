import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { RunView, UndoPreview } from "../../../wiring/view/types.js";
import { type Act, useAction } from "../actions.js";
import { FileDiffs } from "../diff.js";
import { count, runLink, visible } from "../format.js";
import { useLoaded } from "../live.js";
import { Problem } from "../parts.js";
import { request } from "../request.js";

interface DialogProps {
  title: string;
  confirm: string;
  /** Without it, the dialog can only be cancelled. */
  act?: Act;
  onClose: () => void;
  children: ComponentChildren;
}

/** It stays open if `act` fails, and says why. */
function Dialog({ title, confirm, act, onClose, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [error, setError] = useState<string>();
  const { isBusy, start } = useAction(setError);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const actAndClose: Act = async () => {
    const done = await act?.();
    dialog.current?.close();
    return done;
  };
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <h2>{title}</h2>
      <div class="stack">{children}</div>
      <Problem message={error} />
      <footer class="row">
        <button type="button" onClick={() => dialog.current?.close()}>
          Cancel
        </button>
        <button type="button" class="primary" aria-disabled={isBusy || !act} onClick={() => act && start(actAndClose)}>
          {confirm}
        </button>
      </footer>
    </dialog>
  );
}

/** What an undo leaves as it is. */
export function NotUndone({ irreversible, uncovered }: Pick<UndoPreview, "irreversible" | "uncovered">) {
  const lists = { "An undo does not take back:": irreversible, "Changed by commands, with no copy kept:": uncovered };
  return Object.entries(lists).map(
    ([heading, items]) =>
      items.length > 0 && (
        <div key={heading} class="warning">
          {heading}
          <pre>{visible(items.join("\n"))}</pre>
        </div>
      ),
  );
}

type Props = { run: RunView; onClose: () => void };

export function UndoDialog({ run: { id }, onClose }: Props) {
  const { data, error, reload } = useLoaded(() => request("GET runs/:id/undo", { id }), [id]);
  const undo: Act = async () => {
    const { restored, removed, keptIn } = await request("POST runs/:id/undo", { id, digest: data?.digest }).catch(
      (refusal) => {
        reload();
        throw refusal;
      },
    );
    const back = keptIn ? ` To take this back, undo run ${keptIn}.` : "";
    return {
      message: `Restored ${count(restored.length, "file")} and removed ${count(removed.length, "file")}.${back}`,
    };
  };
  return (
    <Dialog title="Undo this run" confirm="Undo" act={data && !error ? undo : undefined} onClose={onClose}>
      <Problem message={error} />
      {!data && !error && <p class="dim">Working out what would change…</p>}
      {data && !error && (
        <>
          <p>
            {count(data.files.length, "file")} will change.
            {data.runs.length > 1 && ` This undoes all ${data.runs.length} runs of the resumed chain.`}
          </p>
          <NotUndone {...data} />
          <FileDiffs files={data.files} />
        </>
      )}
    </Dialog>
  );
}

export function ResumeDialog({ run, onClose }: Props) {
  const [edited, setEdited] = useState<string>();
  const resume: Act = async () => {
    const { runId } = await request("POST runs/:id/resume", { id: run.id, code: edited });
    location.hash = runLink(runId);
    return undefined;
  };
  return (
    <Dialog title="Resume this run" confirm="Resume" act={resume} onClose={onClose}>
      <p>A new run goes on from this one, without repeating its finished calls. You can edit the code first.</p>
      <textarea
        class="source"
        aria-label="Code"
        rows={16}
        spellcheck={false}
        value={edited ?? run.code}
        onInput={(event) => setEdited(event.currentTarget.value)}
      />
    </Dialog>
  );
}
