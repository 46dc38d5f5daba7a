"""`cskspec trace`"""
