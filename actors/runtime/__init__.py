"""What the four actors share: sockets, shared memory, the event loop and the Ray shell."""
