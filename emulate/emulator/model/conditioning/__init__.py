"""Conditioning a fitted structure on runs, which makes a block. Loading a model file repeats only this step."""
