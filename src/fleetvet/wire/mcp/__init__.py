"""MCP: sessions, tools and the shapes of their results."""
