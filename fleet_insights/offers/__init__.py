"""Whom to offer a programme: groups of homes that look like its adopters."""
