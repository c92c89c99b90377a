"""Methods that score each instance of a bag, and pool those scores into the bag's score."""
