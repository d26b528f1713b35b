name: agent-fast
from: agent
ai:
  model: anthropic/claude-haiku-4-5
