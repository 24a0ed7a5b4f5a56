"""How a model comes about and changes: fit, update, save and forget."""
