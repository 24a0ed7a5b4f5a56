"""buyagain beside other libraries. Each contestant runs in a process of its own."""
