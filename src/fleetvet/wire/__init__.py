"""HTTP, A2A, MCP, traces and ports, to plain observations."""
