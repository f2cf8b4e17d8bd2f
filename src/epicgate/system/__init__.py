"""Processes, file locks and all else that differs between operating systems."""
