"""Offline training, evaluation and export of the models."""
