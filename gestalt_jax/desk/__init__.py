"""What authors and chairs ask of papers and runs: checks, scores and reports."""
