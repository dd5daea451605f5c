"""Tables, priors and chains, and the checks on their convergence."""
