# Commands and alerts, with no Python. docs/runbooks.md and docs/alerts.md explain every key.

nextcloud:
  url: https://cloud.example.com
  user: ops-bot
  app_password_file: app-password

agents:
  ops:
    handler: talkbridge.agents:runbooks
    users: [alice, bob]
    approvers: [alice, carol]
    options:
      commands:
        disk:
          description: Show disk use
          run: [df, -h]
          approval: free                # runs at once; with no `approval`, a command is consequential
        logs:
          description: Show the end of a unit's journal
          run: [journalctl, --no-pager, "--unit={unit}", "--lines={lines}"]
          args:
            unit: {choices: [nginx, redis]}
            lines: {pattern: '[0-9]{1,4}', default: 20}
          approval: free
        restart:
          description: Restart a unit
          run: [systemctl, --no-ask-password, restart, "{unit}"]    # docs/how-to-alert-to-fix.md has the grant
          args:
            unit: {choices: [nginx, redis], ask: "Which unit?"}
          approval: routine
          verify: [systemctl, is-active, "{unit}"]
          timeout: 2m
          alerts: [UnitDown]            # proposed when this fires, with the alert's `unit` label
        reboot:
          description: Reboot this machine in a minute
          run: [shutdown, -r, "+1"]
          approval: destructive
          quorum: 2

rooms:
  ops: {token: a1b2c3d4, agent: ops, style: chat}

schedules:
  disks: {room: ops, cron: "0 7 * * 1", timezone: Europe/London, text: disk}

api:
  listen: 127.0.0.1:8750

webhooks:
  alerts: {kind: alertmanager, agent: ops, room: ops, secret_file: alert-token}
