"""What lives on disk: checkpoints, the cache, and writes that appear whole or not at all. Imports no torch."""
