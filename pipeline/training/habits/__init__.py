"""Habits: how the user wants things done. Feedback trains one block for each job."""
