"""From raw samples to series that the model can take."""
