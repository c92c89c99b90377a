"""Embeddings by kernels that compare two whole bags, for use under a linear model."""
