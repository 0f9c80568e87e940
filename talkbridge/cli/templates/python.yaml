handler: my_agents:ops  # `ops` in my_agents.py, beside this file
