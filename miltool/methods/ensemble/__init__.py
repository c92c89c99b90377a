"""Methods that combine several models of the same bags: boosting, voting, stacking and `auto`."""
