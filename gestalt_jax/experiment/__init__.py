"""From a config to a dataset to a finished run."""
