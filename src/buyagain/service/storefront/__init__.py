"""A small shop page for the demo. It shows any customer to whoever sits at this machine."""
