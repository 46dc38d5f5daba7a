"""From a plan to weight updates."""
