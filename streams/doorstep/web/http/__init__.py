"""What every request passes through: access, rate limits, queues and connections."""
