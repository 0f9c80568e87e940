-- The ready-made agents' own words in a proposal's terms become messages, as those agents now propose them.
-- A runbook's action is named with a hash, and an MCP server's with spaces. No class statement gives either.

UPDATE proposals SET verification = CAST(json_object(
    'reason', 'ready_made.succeeds',
    'arguments', json_object('text', substr(verification, 1, length(verification) - length(' succeeds')))
) AS BLOB)
WHERE action GLOB '*-????????????' AND summary GLOB 'run *' AND verification GLOB '* succeeds';

WITH wordings (action, lead, reason) AS (VALUES
    ('*-????????????', 'run ', 'ready_made.run'),
    ('* call of *', 'call ', 'ready_made.call'),
    ('*', 'use the arguments ', 'ready_made.use_arguments')
)
UPDATE proposals SET summary = CAST(json_object(
    'reason', reason, 'arguments', json_object('text', substr(summary, length(lead) + 1))
) AS BLOB)
FROM wordings
WHERE proposals.action GLOB wordings.action AND summary GLOB lead || '*'
    AND (reason = 'ready_made.run' OR json_type(fields, '$.arguments') = 'object');
