"""From runs and settings to fitted models."""
