"""Error rates, plots and the report."""
