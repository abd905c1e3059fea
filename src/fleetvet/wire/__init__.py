"""HTTP, A2A, MCP, gRPC and ports, as plain observations. Nothing here judges."""
