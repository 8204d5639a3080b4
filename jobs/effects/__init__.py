"""What a language model's units do: the tokens that they promote, and their ablation."""
