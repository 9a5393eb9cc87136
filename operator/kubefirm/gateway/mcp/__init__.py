"""The way of a tool call: in over MCP, through the toolbox, and on to a tool of our own or to an Agent's server."""
