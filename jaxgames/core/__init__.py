"""The contracts of games and agents, and the tools that make them fast."""
