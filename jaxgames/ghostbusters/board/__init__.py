"""Boards: their text form, and the look-up tables that the rules and the agents read."""
