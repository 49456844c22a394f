"""What several benchmarks share: problems, peers, data and timing."""
