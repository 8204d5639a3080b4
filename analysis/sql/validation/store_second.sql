INSERT INTO _second_evidence FROM verdicts;
