"""A compiler for model edits: a spec in, a verified safetensors patch out."""
