"""All that touches a file, a process or a picture. The library works without it."""
