"""`cskspec probe`"""
