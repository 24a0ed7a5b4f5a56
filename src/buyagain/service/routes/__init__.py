"""The routes: each parses a request, calls the library and formats the answer."""
