"""The parser: a grammar proposes readings, and the evidence picks one."""
