"""Feature selection by minimum redundancy and maximum relevance (mRMR)."""
