"""Turns the core's events into posts, and sends each post to Talk once."""
