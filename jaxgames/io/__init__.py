"""Files and terminal output: atomic writes, stored formats and descriptions, maps and progress."""
