-- Probes of number are scored apart on the sentences whose verb the model gets right, and wrong.
UPDATE _sequences AS own
SET subset = (
    SELECT if(correct, 'model right', 'model wrong') FROM _verdicts
    WHERE diagnosis = own.diagnosis AND item_id = own.item_id
)
WHERE diagnosis = $diagnosis;
