"""Steps that the tests of the agent API take with a `Phone`."""


def propose(phone, text="restart web-1"):
    """The approval that this request leads to."""
    return phone.ask("ops", text).json()["task"]["approval"]


def said(response):
    """A response's status, and what Snag would say."""
    return response.status_code, response.json().get("spoken")
