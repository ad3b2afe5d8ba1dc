"""Ms Pac-Man vs Ghost Team."""
