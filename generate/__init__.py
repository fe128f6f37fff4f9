"""Generates the parts of the templates and docs that depend on the catalogue of resource types. Run generate/run."""
