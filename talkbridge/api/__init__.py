"""The agent API and webhooks."""
