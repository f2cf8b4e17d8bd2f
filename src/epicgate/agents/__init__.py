"""Describes the coding agents that epicgate works with."""
