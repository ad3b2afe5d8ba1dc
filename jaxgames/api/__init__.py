"""The calls that take agents by name. Flax and Pillow are imported when first needed."""
