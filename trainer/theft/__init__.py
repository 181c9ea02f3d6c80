"""Training, export and evaluation of the theft model."""
