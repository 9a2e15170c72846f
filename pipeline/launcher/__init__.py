"""Starts the actors, keeps them alive, and talks to them."""
