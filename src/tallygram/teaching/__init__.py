"""Worked solutions, tables and diagrams: from a corpus, an exercise's numbers, or a trained model."""
