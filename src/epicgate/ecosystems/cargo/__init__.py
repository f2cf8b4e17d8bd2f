"""Holds what epicgate knows of Rust and Cargo."""
