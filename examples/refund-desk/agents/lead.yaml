# fabric-exec agents run --recipe examples/refund-desk "Draft an answer for order 311, and have it checked."
name: agent
description: Reads a refund request and drafts the answer.
ai:
  model: anthropic/claude-sonnet-4-6
  thinking_level: medium
  options:
    max_tokens: 4096
tools: [read, grep]
skills: [refund-policy]
subagents: [reviewer]
system_instructions:
  mode: append
  content: Quote the rule that decides the case.
