"""Starting a simulator in a run's folder, and reading its outputs."""
