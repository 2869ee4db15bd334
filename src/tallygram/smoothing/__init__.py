"""From counts to a back-off model: the methods, and the one driver that runs them."""
