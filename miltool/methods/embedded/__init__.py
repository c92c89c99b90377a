"""Methods that describe each bag as a whole, by a vector or by distances, and learn from that."""
