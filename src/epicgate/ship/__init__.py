"""Takes a sealed tree to commits and a pull request, and brings the upstream branch in under an epic."""
