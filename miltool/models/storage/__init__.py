"""Model files: how they are written, read, upgraded, and checked for what they may hold."""
