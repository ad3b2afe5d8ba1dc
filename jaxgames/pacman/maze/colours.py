"""The RGB colours of a maze and its characters, in pictures, the terminal and the pixels input."""

FLOOR = (12, 12, 28)
WALL = (44, 62, 150)
PILL = (250, 226, 190)
PACMAN = (255, 214, 10)
GHOSTS = ((240, 66, 66), (255, 150, 214), (64, 218, 226), (255, 150, 50))
EDIBLE = (110, 225, 120)
RETURNING = (150, 150, 165)
