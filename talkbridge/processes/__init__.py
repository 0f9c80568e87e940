"""Starts, confines and ends every process: workers, commands and MCP servers.

`launcher` starts a program, and `tree` finds all that it has started. `policy` says what confined code may
use, `confinement` has the kernel enforce that, and `refusals` explains what the kernel then refuses.
`grants` does the same for what the systemd unit or the machine refuses. `fork_server` has bytes that
nobody trusts handled by a process that `sandbox` leaves almost nothing.
"""
