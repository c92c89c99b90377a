"""What `import miltool` offers above the estimators. Each command calls one of these."""
