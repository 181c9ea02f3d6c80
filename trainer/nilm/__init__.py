"""Training, export and evaluation of the disaggregation network."""
