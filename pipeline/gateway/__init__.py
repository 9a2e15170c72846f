"""The HTTP gateway. Every client uses it, over a Unix socket or a port."""
