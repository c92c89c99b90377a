"""The readers of file formats, and the `Table` of `Column` objects that each of them returns."""
