"""The trained models that come with the package. Each folder is a run, with its model card."""
