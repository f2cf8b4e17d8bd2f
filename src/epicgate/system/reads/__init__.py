"""Sees which files a command touches, through a seccomp listener on Linux.

The supervisor loads these modules before every run, so they import little.
"""
