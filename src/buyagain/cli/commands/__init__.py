"""The commands. Each parses, calls the library and formats, and is listed in `app.COMMANDS`."""
