-- The texts whose activations the sweep stores, without --keep.

CREATE OR REPLACE TEMPORARY TABLE kept_positions AS SELECT position FROM _texts;
