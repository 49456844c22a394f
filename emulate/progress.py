"""A progress bar for long work."""

from designs.progress import track as track
