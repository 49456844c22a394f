"""The errors and error bars of emulators."""
