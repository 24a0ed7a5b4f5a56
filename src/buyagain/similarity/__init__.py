"""Item models: which products are alike or go together, from a sample of histories."""
