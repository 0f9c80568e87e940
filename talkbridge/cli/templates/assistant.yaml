handler: talkbridge.agents:openai
${direct}as_asker: [files, calendar]  # what it may use of someone who says `connect`. It needs direct chats
options:
  base_url: $base_url
  model: $model
  ${key}api_key_file: model-key
  # description: Ask me about IT.  # what `help` says. Unlike the default, it is not translated
  builtin: [$builtin]  # tools of the bridge's own
  # system: You are the team's assistant. Answer briefly.
  # Tools for the model. Each needs approval, unless you mark it as free.
  # commands:
  #   disk: {run: [df, -h, /], approval: free, description: Show how full the disk is}
  # mcp:
  #   git: {command: [mcp-server-git, --repository, /srv/repo], tools: {git_log: free}}
