"""The trained models, their manifests and cards, and the code that feeds and runs them."""
