# An example config. docs/configuration.md lists every key. A relative path starts at this file's folder.

nextcloud:
  url: https://cloud.example.com
  user: ops-bot                       # an account of the bridge's own, and a member of each room below
  app_password_file: app-password     # or TALKBRIDGE_NEXTCLOUD__APP_PASSWORD, or a systemd credential

state_dir: state                      # tasks, proposals and the audit trail; see `talkbridge backup`

agents:
  ops:
    handler: ops_agent:ops            # `ops` in ops_agent.py, beside this file
    users: [alice, bob]               # who may ask: user ids, groups as in group:staff, or `everyone`
    approvers: [alice]                # who may approve an action
    options:
      units: [nginx, redis]           # the bridge's system user needs the right to restart these
      disks: [/]

  backups:
    handler: backup_agent:backups
    users: [alice]
    approvers: [alice]
    options:
      folder: /var/backups/nextcloud
      command: [systemctl, --no-ask-password, start, nextcloud-backup.service]

  chat:                               # a model that only answers: no Python to write
    handler: talkbridge.agents:openai
    users: everyone                   # anyone with an account, never a guest
    timeout: 2m
    concurrency: 1                    # one question at a time suits a small machine
    options:
      base_url: http://127.0.0.1:11434/v1
      model: qwen3
      system: You are the household's assistant. Answer briefly.
      # api_key_file: model-key

  # assistant:                        # a model with a tool; model_agent.py says what to install
  #   handler: model_agent:assistant
  #   users: [alice, bob]
  #   approvers: [alice]

rooms:
  ops:
    token: a1b2c3d4                   # or the room's link, as copied from the browser
    agent: ops
    style: chat                       # for people who read Talk; with a token, the default is `snag`
  backups:
    token: e5f6g7h8                   # in Snag style, for the phone app
    agent: backups
  family:
    token: j9k2m3n4
    agent: chat
    style: chat
    respond: mention                  # only when someone writes @ops-bot
  direct:
    match: direct                     # every one-to-one chat with the bot; `group` is every other room
    agent: chat

schedules:
  backups:
    room: backups
    cron: "0 7 * * *"                 # minute, hour, day, month, weekday
    timezone: Europe/London
    text: check the backups

# api:                                # the agent API, webhooks, health and metrics; without it no port opens
#   listen: 127.0.0.1:8750
