import { clip } from "../../guest-types/clip.js";
import { errorMessage } from "../../guest-types/errors.js";
import type { Ending, Outcome } from "../outcome.js";
import type { Run } from "../runs/run.js";
import { renderFailure, renderRefusal } from "./failure.js";
import { notesOf } from "./notes.js";
import { renderValue } from "./value.js";

const HEAD_SHARE = 0.6;
const MIN_IMAGE_CHARS = 32;

function footerOf(notes: readonly string[]): string {
  return notes.map((note) => `[${note}]`).join("\n");
}

/** An outcome's text without its notes. */
export function bodyOf({ text, notes }: Outcome): string {
  const footer = footerOf(notes);
  return footer !== "" && text.endsWith(footer) ? text.slice(0, -footer.length).replace(/\n\n$/, "") : text;
}

/** Keeps both ends, and cuts between lines where one ends near enough. */
function withoutMiddle(text: string, room: number, notice: (omitted: number) => string): string {
  const kept = room - notice(text.length).length;
  if (kept <= 0) return clip(notice(text.length).trim(), Math.max(1, room));
  const headChars = Math.ceil(kept * HEAD_SHARE);
  const head = text.slice(0, headChars).replace(/(?<=[^\n])\n[^\n]{0,200}$|[\ud800-\udbff]$/, "");
  const tail = text.slice(text.length - (kept - headChars)).replace(/^[^\n]{0,200}\n(?=[^\n])|^[\udc00-\udfff]/, "");
  return head + notice(text.length - head.length - tail.length) + tail;
}

/** A program may return the data of an image that is attached anyway. It is kept only when it is the whole result. */
function withoutAttached(text: string, { images }: Run): string {
  const inside = images.filter(({ data }) => data.length >= MIN_IMAGE_CHARS && data !== text);
  return inside.reduce((rest, { data }) => rest.replaceAll(data, "[attached as an image]"), text);
}

/** The one place where a run is put into words for the model. `save` stores a text that is too long, and gives its path. */
export async function renderText(
  run: Run,
  ending: Ending,
  maxChars: number,
  save: (whole: string) => Promise<string>,
): Promise<{ text: string; notes: string[]; wholeChars: number }> {
  const { status, value } = ending;
  const body =
    status === "completed"
      ? withoutAttached(renderValue(value), run)
      : status === "rejected"
        ? renderRefusal(ending, run.input.code ?? "")
        : renderFailure(run, ending);
  const notes = notesOf(run, ending, body).map((note) => note.toWellFormed());
  const footer = (body !== "" && notes.length > 0 ? "\n\n" : "") + footerOf(notes);
  const wholeChars = body.length + footer.length;
  if (wholeChars <= maxChars) return { text: body.toWellFormed() + footer, notes, wholeChars };

  const footerFits = footer.length <= maxChars / 2;
  const [long, after] = footerFits ? [body, footer] : [body + footer, ""];
  const where = await save(long).then(
    (path) => `The whole is in ${path}`,
    (error) => `The whole could not be saved: ${errorMessage(error)}`,
  );
  const cut = withoutMiddle(
    long,
    maxChars - after.length,
    (omitted) => `\n[${omitted} characters omitted. ${where} ]\n`,
  );
  return { text: cut.toWellFormed() + after, notes, wholeChars };
}

export function backgroundStartText(id: string): string {
  return `Running in the background as ${id}. Its result comes later, or from runs.wait({ id }).`;
}

export function backgroundResultText({ runId, status, text }: Outcome): string {
  return status === "completed" ? `Background run ${runId} completed:\n${text}` : `In the background: ${text}`;
}
