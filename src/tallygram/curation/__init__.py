"""Filtering documents by perplexity."""

from tallygram.curation.filtering import filter_documents as filter

__all__ = ["filter"]
