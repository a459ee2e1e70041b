"""Fair comparisons. They need the learner and the simulated channels, so they sit above both."""
