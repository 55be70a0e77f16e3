"""From a config to a finished run. Start reading at `run.py`."""
