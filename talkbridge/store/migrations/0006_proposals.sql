-- The audit trail keeps only the bridge's own words: no evidence, no output, and no reason for a deny.
-- An ending stays where its proposal shows it to be the bridge's, or where it is one of the bridge's sentences.
UPDATE audit SET detail = ''
WHERE event IN ('proposed', 'done', 'failed', 'denied')
   OR event IN ('unknown', 'stale')
      AND NOT EXISTS (SELECT 1 FROM proposals WHERE number = proposal AND result = detail AND NOT agents_words)
      AND detail NOT IN (
          'a fresh check says that it is no longer right.',
          'it could not start within ten minutes of its approval.',
          'it timed out, and won''t be run again.',
          'it was interrupted when the bridge stopped, and won''t be run again.'
      );

-- Every asker is in the trail, not only the first.
INSERT INTO audit (at, event, proposal, agent, user, channel, room, action, detail)
SELECT min(tasks.created_at), 'joined', number, proposals.agent, user, channel, proposals.room,
       summary || ' for ' || target, ''
FROM proposals JOIN task_proposals ON proposal = number JOIN tasks ON tasks.id = task
WHERE user IS NOT asker
GROUP BY number, user;
