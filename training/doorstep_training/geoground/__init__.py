"""GeoGround: one encoder that places an address's text and scores its defects."""

from doorstep_training.geoground.model import example_inputs, load

__all__ = ["example_inputs", "load"]
