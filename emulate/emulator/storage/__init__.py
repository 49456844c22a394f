"""Saving and loading: the schema of the model file, its older versions, and the checks on what is read."""
