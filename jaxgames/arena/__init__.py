"""Matches between agents, for any game."""
