"""Runs that the emulator has not seen, and its predictions of them: check runs, folds and leave-one-out."""
