"""Commands that start servers on this machine."""
