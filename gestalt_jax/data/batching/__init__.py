"""Examples as padded arrays, divided among devices."""
