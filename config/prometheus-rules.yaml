# Alert rules for the bridge itself. List this file under `rule_files`, and scrape the bridge's `api` port
# in a job called talkbridge. Send these alerts by a route that does not pass through the bridge.

groups:
  - name: talkbridge
    rules:
      - alert: TalkbridgeDown
        expr: up{job="talkbridge"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The bridge does not answer. See `systemctl status talkbridge`.

      - alert: TalkbridgeRoomsFailing
        expr: >-  # the second half is a failed sign-in before any room has been matched
          talkbridge_rooms_healthy < talkbridge_rooms
          or (talkbridge_healthy == 0 unless talkbridge_agents_faulty > 0)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Not every room is being answered. `talkbridge status` says why.

      - alert: TalkbridgeAgentFault
        expr: talkbridge_agents_faulty > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: An agent cannot start, keeps dying or has lost a server. `talkbridge status` says which.

      - alert: TalkbridgeWorkersRestarting
        expr: increase(talkbridge_worker_restarts_total[30m]) > 5
        labels: {severity: warning}
        annotations:
          summary: Workers keep being replaced. The log has each reason.

      - alert: TalkbridgeTasksFailing
        expr: >-
          sum by (job, instance) (increase(talkbridge_task_seconds_count{state="failed"}[30m])) > 4
          > sum by (job, instance) (increase(talkbridge_task_seconds_count{state="completed"}[30m]))
        labels: {severity: warning}
        annotations:
          summary: Most requests are failing. See `talkbridge tasks --since 30m`.

      - alert: TalkbridgeToolsFailing
        expr: >-
          increase(talkbridge_tool_calls_total{outcome="error"}[30m]) > 9
          > ignoring (outcome) increase(talkbridge_tool_calls_total{outcome="ok"}[30m])
        labels: {severity: warning}
        annotations:
          summary: Most tool calls are failing. `talkbridge tasks --since 30m` shows which.

      - alert: TalkbridgeTasksWaiting
        expr: talkbridge_tasks_waiting > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Requests come faster than the agents answer them.

      - alert: TalkbridgeProposalWaiting
        expr: talkbridge_proposal_oldest_age_seconds > 1800
        labels: {severity: warning}
        annotations:
          summary: A proposal has waited {{ $value | humanizeDuration }} for a decision.

      - alert: TalkbridgeOutcomeUnknown
        expr: increase(talkbridge_proposal_changes_total{state="unknown"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: An action may have run in part. See `talkbridge audit --event unknown`.

      - alert: TalkbridgeAlertsUndelivered
        expr: talkbridge_alerts_waiting > 0 and talkbridge_posts_waiting > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Alerts have been received, and their room has not been told.

      - alert: TalkbridgePostsAbandoned
        expr: delta(talkbridge_posts_abandoned[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: Talk would not take a message, so it was given up. The log says why.
