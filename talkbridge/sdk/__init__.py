"""What an agent's author sees. `talkbridge` itself exports these names."""
