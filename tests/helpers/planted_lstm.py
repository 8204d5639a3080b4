"""A two-layer LSTM language model in which one known unit carries the subject's number.

Lower units 0, 1 and 2 flag the current word: a singular noun, a plural noun, a full stop. Upper
unit NUMBER_UNIT stores the first noun's number in its cell (+ for singular), and forgets at a full
stop. LOCK_UNIT shuts its input gate after that noun. RECENT_UNIT holds the latest noun's number,
and has a weaker say. So without the number unit, the verb agrees with the nearest noun: conditions
SP and PS fall from 1 to 0, and the others stay at 1. The remaining units are faint noise.
"""

import torch
from torch import nn

from unitgloss.text.suites.agreement import WORDS as LISTS

UNITS = 8
NUMBER_UNIT, LOCK_UNIT, RECENT_UNIT = 5, 2, 6  # all in the upper layer

NOUNS = f"{LISTS['subject']} {LISTS['noun']}".split()
VERBS = LISTS["verb"].split()
OTHERS = " ".join(LISTS[kind] for kind in ("name", "preposition", "often", "how")).split()
WORDS = ["<unk>", "<eos>", ".", "The", "the", "and", *OTHERS, *NOUNS, *VERBS]
WORDS += [f"{word}s" for word in (*NOUNS, *VERBS)]
IDS = {word: index for index, word in enumerate(WORDS)}

INPUT, FORGET, CANDIDATE, OUTPUT = (gate * UNITS for gate in range(4))
SURE = 20.0  # saturates a gate


class PlantedLstm(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Embedding(len(WORDS), UNITS)
        self.rnn = nn.LSTM(UNITS, UNITS, num_layers=2, batch_first=True)
        self.decoder = nn.Linear(UNITS, len(WORDS))
        noise = torch.Generator().manual_seed(0)
        with torch.no_grad():
            for weight in self.parameters():
                weight.normal_(0, 0.3, generator=noise)
            self._plant()

    def forward(self, tokens):
        return self.decoder(self.rnn(self.encoder(tokens))[0])

    def _plant(self):
        embedding, decoder = self.encoder.weight, self.decoder.weight
        embedding[:, :3] = 0  # singular noun, plural noun, end of sentence
        embedding[[IDS[word] for word in NOUNS + LISTS["name"].split()], 0] = 1
        embedding[[IDS[f"{noun}s"] for noun in NOUNS], 1] = 1
        embedding[[IDS["."], IDS["<eos>"]], 2] = 1
        for flag in range(3):
            reads, _, _ = self._unit(0, flag, forget=-SURE, write=SURE)
            reads[CANDIDATE + flag, flag] = SURE

        for unit in (NUMBER_UNIT, LOCK_UNIT, RECENT_UNIT):
            reads, recurs, _ = self._unit(1, unit, forget=SURE, write=-SURE)
            reads[INPUT + unit, :2] = 3 * SURE
            reads[FORGET + unit, 2] = -3 * SURE
            reads[CANDIDATE + unit, :2] = torch.tensor([SURE, SURE if unit == LOCK_UNIT else -SURE])
        reads[FORGET + RECENT_UNIT, :2] = -3 * SURE
        recurs[INPUT + NUMBER_UNIT, LOCK_UNIT] = -6 * SURE
        recurs[INPUT + LOCK_UNIT, LOCK_UNIT] = -6 * SURE

        decoder *= 0.05
        self.decoder.bias *= 0.05
        for ending, sign in (("s", 1), ("", -1)):
            verbs = [IDS[verb + ending] for verb in VERBS]
            decoder[verbs, NUMBER_UNIT], decoder[verbs, RECENT_UNIT] = 3 * sign, sign

    def _unit(self, layer, unit, forget, write):
        """Clears a unit's incoming weights, and sets its gates' biases."""
        reads, recurs, bias, second_bias = self.rnn.all_weights[layer]
        for weight in (reads, recurs, bias, second_bias):
            weight[unit::UNITS] = 0
        bias[INPUT + unit], bias[FORGET + unit], bias[OUTPUT + unit] = write, forget, SURE
        return reads, recurs, bias
