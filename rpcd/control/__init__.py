"""How callers, the server and owners talk to each other. Standard library only."""
