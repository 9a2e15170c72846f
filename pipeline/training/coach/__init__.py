"""Decides what to train next, and sees each lesson through."""

from afterturn.pipeline.training.coach.coach import Coach

__all__ = ["Coach"]
