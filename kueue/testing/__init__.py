"""The fake cluster and the fake Agent that the demo and the tests share."""
