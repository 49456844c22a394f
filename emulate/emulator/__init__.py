"""Emulators in the user's names and units: fitting, predicting and saving them."""
