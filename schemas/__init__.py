"""Messages, the wire codec, configuration and stored records."""
