"""The routers, a file each."""
