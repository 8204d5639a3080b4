"""What a sequence model computes, step by step: probes, ablation, decomposition, interventions."""
