"""Findings: facts about a paper that can get it desk-rejected, each with its place."""
