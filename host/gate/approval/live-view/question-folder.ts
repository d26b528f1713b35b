// The folder through which a project's processes put questions to its live views. Each view and each question is an
// owner with a lock, so nothing outlives its process. A view answers by renaming the question's file, and the asker
// withdraws it by removing that file, so only one of them can succeed.
import { existsSync, realpathSync, renameSync, rmdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { namesOrEmpty } from "../../../../platform/fs/folder-entries.js";
import { folderKey } from "../../../../platform/fs/paths.js";
import { chownToFolderOwner, Owners, removeIfPossible } from "../../../../platform/locks/owners.js";
import { sendSignal } from "../../../../platform/locks/signals.js";
import { tryOr } from "../../../../platform/try-or.js";
import { credentialsFolder, type Home } from "../../../config/home.js";
import { projectOf } from "../../../config/saved-rules.js";
import type { ApprovalAnswer } from "../../../model/approval.js";

/** A file is named `<owner>.<kind>.v1`, where the suffix is the format's version. */
const VERSION = "v1";
const WATCHED_CACHE_MS = 100;

type Kind = "view" | "question" | "draft" | "signal" | ApprovalAnswer;

export class QuestionFolder {
  readonly #root: string;
  #path: string | undefined;
  #watched = { value: false, until: 0 };

  constructor(private readonly home: Home) {
    this.#root = join(credentialsFolder(home.path), "questions");
  }

  get path(): string {
    this.#path ??= join(this.#root, folderKey(projectOf(this.home)));
    return this.#path;
  }

  file(owner: string, kind: Kind): string {
    return join(this.path, `${owner}.${kind}.${VERSION}`);
  }

  /** The gate guards the folder by its path, which is no protection if a symlink leads elsewhere. */
  #isGuarded(): boolean {
    return tryOr(() => realpathSync.native(this.path) === this.path, false);
  }

  newOwner(): Owners {
    return new Owners(this.path, () => {
      if (!this.#isGuarded()) throw new Error(`a symlink leads to ${this.path}, so programs could reach it`);
    });
  }

  /** The live owners that have a file of this kind. */
  ownersOf(kind: "view" | "question"): string[] {
    const suffix = `.${kind}.${VERSION}`;
    const owners = new Owners(this.path);
    return namesOrEmpty(this.path)
      .filter((name) => name.endsWith(suffix))
      .map((name) => name.slice(0, -suffix.length))
      .filter((owner) => owners.isAlive(owner));
  }

  hasOpenView(): boolean {
    return existsSync(this.#root) && this.ownersOf("view").length > 0 && this.#isGuarded();
  }

  /** Like `hasOpenView`, for frequent calls. The result may be a moment old, since testing a lock takes time. */
  isWatched(): boolean {
    const now = performance.now();
    if (now >= this.#watched.until) this.#watched = { value: this.hasOpenView(), until: now + WATCHED_CACHE_MS };
    return this.#watched.value;
  }

  /** No reader sees a part of the text. */
  write(owner: string, kind: Kind, text: string): void {
    const draft = this.file(owner, "draft");
    writeFileSync(draft, text, { mode: 0o600 });
    chownToFolderOwner(draft);
    renameSync(draft, this.file(owner, kind));
  }

  wake(asker: string): void {
    sendSignal(this.file(asker, "signal"));
  }

  /** Ends an owner. Empty folders go too, since the gate denies more while the folder of credentials exists. */
  release(owner: Owners): void {
    owner.close();
    tryOr(() => {
      owner.removeDead();
      for (const folder of [this.path, this.#root, dirname(this.#root)]) rmdirSync(folder);
    }, undefined);
  }

  /** Removes a question, and gives the answer if a view was first. */
  withdraw(asker: string, offered: readonly ApprovalAnswer[]): ApprovalAnswer | undefined {
    removeIfPossible(this.file(asker, "question"));
    return offered.find((answer) => existsSync(this.file(asker, answer)));
  }
}
