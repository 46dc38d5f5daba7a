"""Weight updates, their file, and the ways to put them into a model.

Only `update`, `file` and `patched` import torch: a patch is checked, applied and exported without it.
"""
