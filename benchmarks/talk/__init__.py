"""Measures latency, load on the server and memory, beside a bare long poll."""
