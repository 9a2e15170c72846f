"""Study: the model with a lesson in its prompt teaches the model without it."""
