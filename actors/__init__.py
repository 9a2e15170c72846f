"""The four actors and the runtime they share."""
