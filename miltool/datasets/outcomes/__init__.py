"""Reading what is to be predicted: classes, targets, survival times, and the instances' labels."""
