"""An ensemble conditioned on runs: each of its members, and the one process that they are averaged into."""
