import { dirname } from "node:path";
import { realOf } from "../../platform/sandbox/layout.js";
import { yieldThen } from "../../platform/scheduler/time-slices.js";
import type { LiveConfig } from "../config/live-config.js";
import { saveRules } from "../config/saved-rules.js";
import { Authorizer } from "../gate/approval/authorizer.js";
import type { QuestionFolder } from "../gate/approval/live-view/question-folder.js";
import { SharedApprover } from "../gate/approval/live-view/shared-approver.js";
import { Modes } from "../gate/approval/modes.js";
import { WorkspaceBoundary } from "../gate/approval/workspace-boundary.js";
import type { History } from "../journal/history.js";
import { Disclosures } from "../runs/disclosures.js";
import { runRecords } from "../runs/run-records.js";
import { submitterLacks } from "./authority.js";
import type { FabricOptions } from "./fabric-types.js";
import { recordedReads } from "./recorded-reads.js";
import { commandSandbox } from "./sandbox.js";

interface Dependencies {
  liveConfig: LiveConfig;
  history: History;
  views: QuestionFolder;
  onNotice(message: string): void;
}

/** The parts that decide whether a call runs, and what confines it. */
export function approvalParts(options: FabricOptions, { liveConfig, history, views, onNotice }: Dependencies) {
  const { home, scope } = history.journal;
  const { allow = [], submitter } = options;
  const protectedPaths = [...(options.protectedPaths ?? []), ...(submitter?.protectedPaths ?? [])];
  const modes = new Modes(allow, submitter?.workers, submitter?.approvals);
  const places = {
    moreProtectedPaths: () => [...liveConfig.version.files.map(dirname), ...protectedPaths],
    credentialFiles: () => liveConfig.version.credentialFiles.map(realOf),
  };
  const sandbox = commandSandbox({ home, settings: liveConfig.config.sandbox, ...places, onNotice });
  const disclosures = new Disclosures(home.path, runRecords(history), recordedReads);
  const authorizer = new Authorizer(modes, new WorkspaceBoundary(home, places), disclosures, {
    scope,
    // Only the submitter may answer, so no live view on the worker's machine is asked.
    approver: new SharedApprover(submitter ? undefined : views, options.approve, onNotice),
    submitterLacks: (call) => submitterLacks(options, call),
    hasQueuePerRun: options.runsAskApart || !options.approve,
    schedule: yieldThen,
    sandbox,
    saveRules: (rules) => saveRules(home, rules),
    onNotice,
  });
  return { modes, sandbox, disclosures, authorizer };
}
