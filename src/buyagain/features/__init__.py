"""What is known about a candidate, in families. Training and answering share each one."""
