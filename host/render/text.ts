import type { Kernel } from "../../guest-types/kernels.js";
import { spell } from "../../platform/declarations/wording.js";
import type { Steps } from "../../platform/scheduler/steps.js";
import { chunksOf } from "../../platform/scheduler/text-chunks.js";
import type { Ending, Outcome } from "../model/outcome.js";
import type { Run } from "../model/run.js";
import { renderFailure, renderRefusal } from "./failure.js";
import { LongText } from "./long-text.js";
import { notesOf } from "./notes.js";
import { valueChunksOf } from "./value.js";

const MIN_IMAGE_CHARS = 32;

function footerOf(notes: readonly string[]): string {
  return notes.map((note) => `[${note}]`).join("\n");
}

/** An outcome's text without its notes. */
export function bodyOf({ text, notes }: Outcome): string {
  const footer = footerOf(notes);
  return footer !== "" && text.endsWith(footer) ? text.slice(0, -footer.length).replace(/\n\n$/, "") : text;
}

/** A program may return the data of an image that is attached anyway. It is kept only when it is the whole result. */
function withoutAttached({ images }: Run, value: unknown): (text: string) => string {
  const inside = images.filter(({ data }) => data.length >= MIN_IMAGE_CHARS && data !== value);
  return (text) => inside.reduce((rest, { data }) => rest.replaceAll(data, "[attached as an image]"), text);
}

function bodyChunksOf(run: Run, ending: Ending): Iterable<string> {
  const { status, value } = ending;
  if (status === "completed") return valueChunksOf(value, withoutAttached(run, value));
  return status === "rejected" ? chunksOf(renderRefusal(ending, run.input.code ?? "")) : renderFailure(run, ending);
}

/** Renders a run's value or its failure for the model. */
export function* renderBody(run: Run, ending: Ending, maxChars: number): Steps<LongText> {
  const body = new LongText(run, maxChars);
  for (const chunk of bodyChunksOf(run, ending)) {
    if (body.length > 0 || chunk === "") yield;
    body.add(chunk);
  }
  return body;
}

/** Adds the notes to the body, and truncates the text to `maxChars`. */
export function* renderText(
  run: Run,
  ending: Ending,
  body: LongText,
  maxChars: number,
): Steps<Pick<Outcome, "text" | "notes">> {
  const { shown, length } = body;
  const notes = (yield* notesOf(run, ending, shown)).map((note) => note.toWellFormed());
  const footer = (length > 0 && notes.length > 0 ? "\n\n" : "") + footerOf(notes);
  if (length + footer.length <= maxChars) return { text: shown.toWellFormed() + footer, notes };
  const [within, after] = footer.length <= maxChars / 2 ? ["", footer] : [footer, ""];
  return { text: body.withoutMiddle(maxChars - after.length, within).toWellFormed() + after, notes };
}

export function backgroundStartText(id: string, kernel: Kernel): string {
  return `Running in the background as ${id}. Its result comes later, or from ${spell(kernel, "runs.wait({ id })")}.`;
}

export function backgroundResultText({ runId, status, text }: Outcome): string {
  return status === "completed" ? `Background run ${runId} completed:\n${text}` : `In the background: ${text}`;
}
