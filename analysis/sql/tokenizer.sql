-- A subword model's tokenizer, as JSON, so that a card can mark concepts without the model.
CREATE TABLE _tokenizer (definition VARCHAR);
