"""The scripted and searching agents of Ms Pac-Man."""
