-- An alert remembers its request to the agent, so that one which failed is made again.

ALTER TABLE alerts ADD COLUMN "values" TEXT NOT NULL DEFAULT '{}';  -- what Grafana measured
ALTER TABLE alerts ADD COLUMN lapses_after REAL;                    -- seconds without a repeat
ALTER TABLE alerts ADD COLUMN task INTEGER;                         -- the request that the agent has it in
ALTER TABLE alerts ADD COLUMN failures INTEGER NOT NULL DEFAULT 0;  -- of those requests, in a row
ALTER TABLE alerts ADD COLUMN retry_at REAL NOT NULL DEFAULT 0;
CREATE INDEX alerts_by_task ON alerts (task) WHERE task IS NOT NULL;
CREATE INDEX alerts_lapsing ON alerts (lapses_after) WHERE lapses_after IS NOT NULL;

UPDATE alerts SET task = latest.task
FROM (
    SELECT json_extract(listed.value, '$.id') AS alert, max(tasks.id) AS task
    FROM tasks, json_each(context, '$.alerts') AS listed
    WHERE parent_post IS NOT NULL AND tasks.root IS NULL GROUP BY alert
) AS latest
WHERE id = latest.alert AND status = 'firing' AND NOT for_agent;
