"""What the ranker knows about a candidate, in families. Training and answering share each one."""
