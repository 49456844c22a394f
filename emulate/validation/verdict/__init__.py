"""From the diagnostics to a verdict, its likely causes and its wording."""
