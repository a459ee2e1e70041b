"""What only `method="density"` uses: a fit of p(y|x) by likelihood, and a search through it."""
