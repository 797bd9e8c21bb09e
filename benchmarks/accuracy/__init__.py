"""How often each stage is right."""
