"""Model files: how they are written, read, and checked for what they may hold."""
