-- After --append, new texts push some old ones out of the sample. No old text can join it.

DELETE FROM _activations WHERE cell - 512 * unit NOT IN (FROM sampled);
