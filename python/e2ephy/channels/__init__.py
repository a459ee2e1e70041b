"""Simulated channels. The learner never imports them."""
