"""An embedding, a stack of SRN, GRU or LSTM layers, and a linear read-out of every step."""

import torch
from torch import nn

from ...common import UserError

CELLS: dict[str, type[nn.RNN | nn.GRU | nn.LSTM]] = {"srn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}


class RecurrentNetwork(nn.Module):
    """The network. Without `outputs` it is a language model, with read-out and embedding tied."""

    def __init__(
        self,
        cell: str,
        vocabulary: int,
        embedding: int,
        units: int,
        layers: int = 1,
        outputs: int | None = None,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        if cell not in CELLS:
            raise UserError(f'There is no cell "{cell}". Choose {" or ".join(CELLS)}.')
        self.embedding = nn.Embedding(vocabulary, embedding)
        between = dropout if layers > 1 else 0.0
        self.rnn = CELLS[cell](embedding, units, layers, batch_first=True, dropout=between)
        self.dropout = nn.Dropout(dropout)
        self.bias = nn.Parameter(torch.zeros(outputs or vocabulary))
        self.untied = None
        if outputs is None:
            nn.init.normal_(self.embedding.weight, std=0.1)
        else:
            self.untied = nn.Linear(units, outputs, bias=False)

    @property
    def readout(self) -> torch.Tensor:
        """[outputs, units]"""
        return (self.untied or self.embedding).weight

    def top_states(self, tokens: torch.Tensor) -> torch.Tensor:
        """[batch, steps] to the last layer's h, [batch, steps, units]."""
        return self.dropout(self.rnn(self.dropout(self.embedding(tokens)))[0])

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """[batch, steps] to [batch, steps, outputs]."""
        return nn.functional.linear(self.top_states(tokens), self.readout, self.bias)
