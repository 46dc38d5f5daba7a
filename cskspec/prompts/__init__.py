"""From entries to cases: text becomes tokens, and roles become positions."""
