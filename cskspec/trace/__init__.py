"""Causal tracing: which hidden states carry an answer."""
