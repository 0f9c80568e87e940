-- The language in which a message's writer is answered, if the message may be for the bot.
ALTER TABLE seen ADD COLUMN language TEXT;

-- The language of a proposal's message, which its edits keep. Until now they were all in English.
ALTER TABLE posts ADD COLUMN language TEXT;
UPDATE posts SET language = 'en' WHERE kind = 'proposal' AND state = 'sent';
