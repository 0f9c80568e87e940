nextcloud:
  url: https://cloud.example.com
  user: ops-bot
  app_password_file: app-password

state_dir: state

agents:
  ops:
    handler: released_agent:ops
    users: [alice, bob, carol]
    approvers: [alice, carol]
    concurrency: 1
    options:
      log: restarts.log
  model:
    handler: talkbridge.agents:openai
    users: [alice, bob]
    approvers: [alice]
    options:
      base_url: https://model.example.com/v1
      model: small
      commands:
        disk: {run: [echo, "41% used"], approval: free}
        clean: {run: [echo, "freed 3 GB"], approval: routine}
  runbooks:
    handler: talkbridge.agents:runbooks
    users: [alice, bob]
    approvers: [alice]
    options:
      commands:
        newpass: {run: [sh, -c, "echo the password is $((6 * 7))-swordfish"], approval: routine}
        restart:
          run: [echo, "{unit} is back"]
          args: {unit: {choices: [nginx, redis]}}
          approval: routine
          alerts: [UnitDown]

rooms:
  team: {token: team2345, agent: ops, style: chat}
  car: {token: car23456, agent: ops, style: snag}
  model: {token: mode2345, agent: model, style: chat}
  alerts: {token: aert2345, agent: runbooks, style: chat}

webhooks:
  prometheus: {kind: alertmanager, agent: runbooks, room: alerts, secret: a long random text}

api:
  listen: 127.0.0.1:0
