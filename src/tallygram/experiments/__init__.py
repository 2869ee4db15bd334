"""Judging models: splitting data, comparing a grid of models, rescoring, and the report."""
