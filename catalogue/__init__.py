"""Derives tagwright's catalogue of resource types from AWS's models and overrides.yaml. Run generate/run."""
