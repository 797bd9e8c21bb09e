"""The routes, and the shapes of their bodies and replies."""
