"""Segments by geography-regularised matrix factorisation and cosine k-means."""
