"""Files of models and counts: the native format and ARPA."""
