"""Scripts that run another program, each in an environment of its own."""
