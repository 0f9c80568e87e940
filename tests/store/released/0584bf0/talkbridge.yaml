nextcloud:
  url: https://cloud.example.com
  user: ops-bot
  app_password_file: app-password

state_dir: state

agents:
  ops:
    handler: released_agent:ops
    users: [alice, bob]
    approvers: [alice]
    timeout: 2m
    concurrency: 1
    options:
      log: restarts.log

rooms:
  ops:
    token: a2b3c4d5
    agent: ops

schedules:
  nightly:
    room: ops
    cron: "0 3 * * *"
    timezone: Europe/London
    text: count

api:
  listen: 127.0.0.1:0
