"""The launcher's end of the sockets, and what it hears over them: the ledger, events and metrics."""
