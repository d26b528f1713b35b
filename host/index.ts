export { Type } from "@sinclair/typebox";
export type {
  Action,
  Actions,
  CallContext,
  Footprint,
  ImagePart,
  Provider,
  Risk,
  ViewContext,
} from "../guest-types/action.js";
export { defineAction } from "../guest-types/action.js";
export { FabricError } from "../guest-types/errors.js";
export type { JsonSchema } from "../guest-types/json-schema.js";
export type { Usage } from "../guest-types/usage.js";
export type { AgentReport } from "../providers/agents/report.js";
export type { AgentRequest } from "../providers/agents/request.js";
export type { Capability, Conversation, Launch, Runner } from "../providers/agents/runner.js";
export type { RunReport, RunSummary, UndoReport } from "../providers/runs/index.js";
export type { Config, ConfigLayer } from "./config/schema.js";
export { createFabric, type Fabric, type FabricOptions } from "./fabric.js";
export type { ApprovalAnswer, ApprovalRequest, Approve } from "./gate/authority.js";
export type { Scope } from "./gate/scope.js";
export type { ExecInput } from "./input.js";
export type { CallRecord, Conflict, Outcome, RunError, RunEvent, RunStatus } from "./outcome.js";
export type { RunDetails } from "./runs/control.js";
export type { ExecOptions } from "./runs/executor.js";
export type { LateResult } from "./runs/inbox.js";
export { type ToolContent, type ToolDefinition, toolContent } from "./tool.js";
