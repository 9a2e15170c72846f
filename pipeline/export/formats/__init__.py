"""Other runtimes' adapter files, read and written with numpy alone."""
