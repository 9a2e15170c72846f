"""What can be told of a user's text without a model: its sentences, sender, dates, secrets and person."""
