"""Results on their way out: files, database tables, the terminal, notebooks and frames."""
