"""Fair comparisons. They need both the learner and the simulated channels, so they sit above both."""
