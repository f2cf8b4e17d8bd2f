"""A view is the tree as one check sees it: the live one, or a private one that holds other content."""
