"""The library's top-level calls, which take games and agents by name.

Flax and Pillow are slow to import, so these modules import them only when a call needs them.
"""
