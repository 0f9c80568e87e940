"""The inside of a worker: the process or thread that runs one agent's code.

`starting` is the entry point, and `loading` imports the agent. `serving` reads the runner's messages, which
`protocol` defines, and `tasks` and `actions` call the agent's code. To keep a worker small, nothing here
imports what only the daemon needs.
"""
