handler: talkbridge.agents:runbooks
options:
  commands:  # people type a command's name. No shell is involved
    disk:
      description: Show how full the disk is
      run: [df, -h, /]
      approval: free  # it runs at once
    system:
      description: Show a fact about this machine
      run: [cat, "/proc/{fact}"]
      args:
        fact: {choices: [loadavg, uptime, version]}  # asked for, if it is left out
      approval: free
    drill:
      description: Try an approval, with a command that changes nothing
      run: [echo, This ran because it was approved.]
      approval: routine  # or consequential, or destructive: those take a typed phrase
