"""The answers to questions, against known ones."""
