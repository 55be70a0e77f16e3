"""What a finished run computes, as arrays for a researcher's own analysis."""
