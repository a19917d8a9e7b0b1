"""A benchmark is a module here. Its docstring is its title, and its `run()` yields its rows."""
