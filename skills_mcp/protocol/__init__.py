"""MCP over a session. Thin: every decision is made in the catalog."""
