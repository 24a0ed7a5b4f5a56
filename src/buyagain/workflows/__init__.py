"""The shop's settings, and what runs on them: `init`, `update`, `publish` and `nightly`."""
