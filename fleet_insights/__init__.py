"""Periodic customer segments, portraits and recommendations."""
