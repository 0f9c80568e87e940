# yaml-language-server: $$schema=./$schema_file
# Check a change with `talkbridge doctor`. A relative path starts at this file's folder.

nextcloud:
  url: $url
  user: $user  # the bot account's login name
  app_password_file: app-password
$transport
# What has been read, proposed and approved. Back it up.
state_dir: $state_dir

agents:
  ops:
    handler: my_agents:ops  # `ops` in my_agents.py, beside this file
    users: [$approver]  # the user ids that may ask, or: everyone
    approvers: [$approver]  # the user ids whose `go N` runs an action

rooms:
  ops:  # your name for the room, as in `talkbridge notify ops "backup finished"`
    token: $token  # the room's link works too
    agent: ops

# Ask a room's agent something at set times.
# schedules:
#   morning: {room: ops, cron: "0 7 * * *", timezone: Europe/London, text: check the disk}

# The agent API, webhooks, health and metrics. Without this, no port opens.
# api:
#   listen: 127.0.0.1:8750
