"""What is done with a fitted estimator: predicting, evaluating, explaining, saving and loading."""
