"""Embeddings: transformers that describe each bag by one vector, for a learner of single rows."""
