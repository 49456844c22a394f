"""The HTML report: one file that says whether to trust an emulator, and what it was asked."""
