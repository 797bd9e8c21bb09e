"""Commands that answer for a file or a text, with no broker."""
