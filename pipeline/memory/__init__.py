"""Turns, and what a user can do to lessons."""
