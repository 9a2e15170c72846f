"""The inference actor's part in a training run, and in serving its classifiers."""
