"""The diagnostic plots."""
