"""The stream: the Faust worker, its delivery guarantees and its state, and replay."""
