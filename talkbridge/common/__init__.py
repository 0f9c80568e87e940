"""Small helpers for any layer: time, text, logs, TLS and the rules for settings."""
