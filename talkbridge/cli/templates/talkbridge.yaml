# yaml-language-server: $$schema=./$schema_file
# Check a change with `talkbridge doctor`. A relative path starts at this file's folder.

nextcloud:
  url: $url
  user: $user  # the bot account's login name
  app_password_file: app-password
$transport
# What has been read, proposed and approved, and a folder for each agent. Back it up.
state_dir: $state_dir

agents:
  $name:
    users: [$approver]  # who may ask: user ids, groups as in group:staff, or everyone
    approvers: [$approver]  # who may approve an action
    # confine: false  # only if it needs sudo: it can then read the password and change the state
$agent
rooms:
  $name:  # your name for the room, as in `talkbridge notify $name "backup finished"`
    token: $token  # the room's link works too
    agent: $name
    style: $style  # chat for people who read Talk, or snag for the Snag app
    # respond: mention  # answer only when someone mentions the bot
  ${direct}direct: {match: direct, agent: $name}  # every direct chat with the bot
  # invited: {match: group, agent: $name}  # every other room that the bot is added to

# Ask a room's agent something at set times.
# schedules:
#   morning: {room: $name, cron: "0 7 * * *", timezone: Europe/London, text: disk}

# The agent API, webhooks, health and metrics. Without this, no port opens.
# api:
#   listen: 127.0.0.1:8750
