"""Measures a patch as it was stored, and decides its gates."""
