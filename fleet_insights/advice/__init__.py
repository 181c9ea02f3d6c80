"""One ranked list of advice for each home."""
