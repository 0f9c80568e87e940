from tests.team.conftest import gate, ops, sim_team, team

__all__ = ["gate", "ops", "sim_team", "team"]
