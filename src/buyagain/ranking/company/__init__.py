"""The company that products keep: parts fitted to a sample of histories."""
