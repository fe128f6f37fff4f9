"""Makes the parts of the template and the docs that follow from the catalogue. Start it with generate/run."""
