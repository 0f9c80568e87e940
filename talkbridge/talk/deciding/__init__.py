"""Finds the decisions in a room's rows, and checks what only Talk can tell about them."""
