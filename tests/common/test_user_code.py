"""Telling one --preprocess function from another."""

import re
from functools import partial

import pytest

from unitgloss.common.user_code import fingerprint_of

SOURCE = """
import re
TAGS = re.compile("<.*?>")
def spaces(text): return " ".join(text.split())
def clean(text, upper=False): return spaces(TAGS.sub("", text)) if text not in {"a", "b"} else ""
"""


def fingerprint(source, name="clean"):
    exec(source, module := {"__name__": "mine"})
    return fingerprint_of(module[name])


def test_names_comments_and_docstrings_play_no_part():
    renamed = SOURCE.replace(
        "def clean(text, upper=False):", 'def tidy(text, upper=False):\n "Hm."\n'
    )
    assert fingerprint(f"# A comment.\n{renamed}", "tidy") == fingerprint(SOURCE)


@pytest.mark.parametrize(
    "edit", [("<.*?>", "<.*>"), ('" ".join', '"".join'), ("False", "True"), ('"b"', '"c"')]
)
def test_an_edit_to_the_function_or_to_what_it_uses_is_seen(edit):
    assert fingerprint(SOURCE.replace(*edit)) != fingerprint(SOURCE)


def test_every_kind_of_callable_is_told_apart():
    def replacing(old):
        return lambda text: text.replace(old, "")

    def functions():
        yield from (None, str.lower, str.upper, "html:unescape", replacing("a"), replacing("b"))
        yield from (partial(re.sub, pattern, "") for pattern in "ab")
        yield from (partial(re.compile(pattern).sub, "") for pattern in "ab")

    first, again = (list(map(fingerprint_of, functions())) for _ in range(2))
    assert first == again
    assert len(set(first)) == len(first)


@pytest.mark.parametrize(
    "source",
    [
        "def stem(word): return word[:N]\ndef clean(text): return ' '.join(stem(w) for w in text)",
        "import functools\n@functools.cache\ndef clean(text): return text[:N]",
        "STOP = {'a', N}\ndef clean(text): return '' if text in STOP else text",
    ],
)
def test_an_edit_shows_inside_a_generator_behind_a_cache_and_in_a_stop_list(source):
    first, again, edited = (fingerprint(source.replace("N", length)) for length in "334")
    assert first == again != edited
