"""`cskspec tune`"""
