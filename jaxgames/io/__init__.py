"""Files and terminal output: atomic writes, format versions, map text and progress."""
