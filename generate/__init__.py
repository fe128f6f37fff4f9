"""Makes the parts of the templates and the docs that follow from the catalogue. Start it with generate/run."""
