"""This package puts files back, and proves that they are the originals."""
