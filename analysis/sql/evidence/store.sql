INSERT INTO _evidence FROM verdicts;
