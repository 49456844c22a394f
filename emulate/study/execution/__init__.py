"""Making runs on workers, and storing them. Every worker imports this, so nothing here imports pandas."""
