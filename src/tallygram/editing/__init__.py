"""From models to a model: mixing and pruning."""
