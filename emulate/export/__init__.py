"""Handing an emulator to programs without Python: one description of a prediction, and a writer for each format."""
