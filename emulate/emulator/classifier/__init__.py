"""Classifiers of runs, and an emulator's model of where its simulator fails."""
