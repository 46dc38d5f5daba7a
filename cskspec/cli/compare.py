"""`cskspec compare`"""
