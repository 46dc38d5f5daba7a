"""Drafts of test entries, which an instruction model writes and the user reviews."""
