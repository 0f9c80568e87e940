"""The words and forms of the bridge's messages, as pure functions."""
