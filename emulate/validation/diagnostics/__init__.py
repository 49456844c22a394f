"""The figures by which predictions of held-out runs are judged."""
