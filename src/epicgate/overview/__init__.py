"""This package says where an epic stands, as a status, a brief or a summary."""
