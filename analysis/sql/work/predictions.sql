-- Every text, shortest first.
SELECT position AS item, text_id, text, label, target FROM _texts
