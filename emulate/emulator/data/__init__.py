"""The user's runs: checking and pairing their tables, and mapping the inputs to the unit cube."""
