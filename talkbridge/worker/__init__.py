"""The agent's side of the boundary. It imports nothing that only the daemon needs.

`serving` reads the runner's `messages`. `loading` finds the agent, and `tasks` and `actions` call its code.
"""
