"""The service that pairs probes and relays models."""
