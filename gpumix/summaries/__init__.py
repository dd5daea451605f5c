"""From samples and posterior draws to the numbers on the maps."""
