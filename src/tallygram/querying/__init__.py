"""Asking a model: scoring text, and evaluating on it."""
