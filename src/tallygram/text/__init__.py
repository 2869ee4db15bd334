"""From files and strings to sentences of word numbers."""
