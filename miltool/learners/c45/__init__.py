"""The C4.5 decision tree, as WEKA's J48 grows and prunes it."""
