"""Boards: their text form, their look-up tables, their tokens and their start stations."""
