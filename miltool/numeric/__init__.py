"""Numerical building blocks of the methods: scalers, distances, kernel maps and solvers."""
