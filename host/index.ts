export { Type } from "@sinclair/typebox";
export type {
  Action,
  Actions,
  AnySchema,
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
export type { Participant, Receipt } from "../guest-types/mesh/participant.js";
export type { RegisteredWork, WorkRegistration } from "../guest-types/mesh/work.js";
export type { RunReport, RunSummary, UndoReport } from "../guest-types/run-control.js";
export type { Scope } from "../guest-types/scope.js";
export type { Usage } from "../guest-types/usage.js";
export { type FromToolsOptions, fromTools } from "../platform/ai-sdk/from-tools.js";
export type { LateResult } from "../platform/inbox.js";
export type { WorkflowUpdate } from "../platform/workflow/updates.js";
export type { HostedRun, HostedRunner, Liveness } from "../providers/agents/model/hosted-runner.js";
export type { AgentReport } from "../providers/agents/model/report.js";
export type { AgentRequest } from "../providers/agents/model/request.js";
export type { Capability, Conversation, HostShell, Launch, Runner } from "../providers/agents/model/runner.js";
export type { Config, ConfigLayer } from "./config/schema.js";
export type { ApprovalAnswer, ApprovalChoice, ApprovalRequest, Approve } from "./model/approval.js";
export type { ExecInput } from "./model/input.js";
export type { CallRecord, Conflict, Outcome, RunError, RunEvent, RunStatus } from "./model/outcome.js";
export type { RunDetails } from "./runs/control.js";
export type { ExecOptions } from "./runs/executor.js";
export { type AiToolResult, type FabricAiTool, toTool } from "./wiring/ai-tool.js";
export { createFabric } from "./wiring/fabric.js";
export type { Fabric, FabricOptions } from "./wiring/fabric-types.js";
export { type ToolContent, type ToolDefinition, toolContent } from "./wiring/tool.js";
