"""The team's documents: keeps an index of the listed folders, and searches it for those who may read them."""
