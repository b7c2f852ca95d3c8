"""The built-in plugins. They reach the core by the same route as anyone else's."""
