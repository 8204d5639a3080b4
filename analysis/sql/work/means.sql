-- One shard: 1,000 random texts.
SELECT draw AS item, text FROM _texts JOIN _draws USING (text_id) WHERE draw < 1000
