"""The readers and generators of test items, and SyntaxGym's formulas."""

import gzip
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from suites import write_syntaxgym
from unitgloss.common import UserError
from unitgloss.text.suites import read_suites
from unitgloss.text.suites.formulas import Region, parse_formula
from unitgloss.text.suites.inflection import other_form
from unitgloss.text.suites.item import Item, join_regions, split_pair

VALUES = {Region("a", 1): 3.0, Region("a", 2): 5.5, Region("no-gap_b", None): 8.0}
TREES = """(ROOT (S (NP-SBJ (NP (DT The) (NN owner))
  (PP (IN of) (NP (DT the) (JJ old) (NNS mills))))
  (VP (VBZ sells) (NP (-NONE- *) (CD two) (NNS carts))) (. .)))
( (S (NP-SBJ (NP (NNS Bakers)) (PP (IN in) (NP (DT a) (JJ small) (NN town))))
  (VP (VBP carry) (NP (NN bread)) (ADVP (RB daily))) (. .)))
( (S (NP-SBJ (NP (NNS Cooks)) (PP (IN at) (NP (DT the) (NNP Ritz) (NN bar)))) (VP (VBP are))))
( (S (NP-SBJ (NN Rain)) (VP (VBZ falls))))
"""
FILES = {
    "own.csv": "My pairs\n\nGood;Bad\nThe key to the sheds is;The key to the sheds are\n",
    "lakretz.txt": "The key to the sheds are\tsingular_plural\twrong\tid1\n"
    "The key to the sheds is\tsingular_plural\tcorrect\tid1\n",
    "gulordava.tab": "pattern\tconstr_id\tsent_id\tcorrect_number\tform\tclass\ttype\tprefix\t"
    "n_attr\tlen_context\tsent\n"
    + "".join(
        f"L\t0\t0\tsing\t{form}\toriginal\tThe key to the sheds\t1\t4\t"
        "The key to the sheds is lost <eos>\n"
        for form in ("is\tcorrect", "are\twrong")
    ),
    "linzen.text": "The key to the sheds is lost <eos>\n",
    "numpred.test.1": "VBZ\tThe key to the sheds\n",
    "giulianelli.tsv": "The key to the sheds is lost\tDT NN TO DT NNS VBZ JJ\tsing\t1\t5\t0\t1\n",
    "blimp.jsonl": '{"sentence_good": "The key to the sheds is", "UID": "keys", '
    '"sentence_bad": "The key to the sheds are"}\n',
}


def test_the_seven_tasks_have_the_published_sizes_and_differ_only_in_the_verb():
    items = list(read_suites("agreement"))
    distinct = {(item.prefix, item.good): (item.suite, item.condition) for item in items}
    sizes = Counter(distinct.values())
    published = {"Simple": 300, "Adv": 900, "2Adv": 900, "CoAdv": 600, "namePP": 900}
    assert all(size == published.get(suite, 600) for (suite, _), size in sizes.items())
    assert len(sizes) == 18
    for item in items:
        words, plural = item.prefix.split(), item.condition[0] == "P"
        assert item.variants["bad"][0] == item.prefix
        assert item.bad == item.good + "s" if plural else item.good == item.bad + "s"
        assert words[item.subject].endswith("s") == plural
        assert item.attractors == (item.condition in ("SP", "PS"))
        assert "noun" not in item.suite or words[4].endswith("s") == (item.condition[1] == "P")


@pytest.mark.parametrize(
    ("name", "condition", "attractors", "subject", "rest"),
    [
        ("own.csv", "all", None, None, ""),
        ("lakretz.txt", "SP", 1, 1, ""),
        ("gulordava.tab", "original", 1, 1, "lost"),
        ("linzen.text", "S", 1, None, "lost"),
        ("numpred.test.1", "S", 1, None, ""),
        ("giulianelli.tsv", "S", 1, 1, "lost"),
        ("blimp.jsonl", "all", None, None, ""),
    ],
)
def test_each_format_gives_the_same_pair(name, condition, attractors, subject, rest, tmp_path):
    for file, text in {name: FILES[name], "linzen.gold": "5\tis\tare\t1\n"}.items():
        saved = text.replace("\n", "\r\n").encode("utf-8-sig")
        (tmp_path / f"{file}.gz").write_bytes(gzip.compress(saved))
    [item] = read_suites(tmp_path / f"{name}.gz")
    assert (item.prefix, item.good, item.bad) == ("The key to the sheds", "is", "are")
    found = item.condition, item.attractors, item.subject, item.rest
    assert found == (condition, attractors, subject, rest)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("A cat is\tsingular\tcorrect\tid1\n", "line 1: no other line"),
        ("good,bad,attractors\nHe is,He are,some\n", 'line 2: attractors is "some"'),
        ("good,bad\nHe is,He are\nShe is,\n", "line 3: bad is empty"),
        ("good,bad\nHe is,He are\nI am,I is\nSo, he is,So, he are\n", "more than 2 cells"),
        ("3\tis\tare\t0\n", "needs its sentences"),
        ("(S (NP (NN Rain))\n", "never closed"),
        ("good,bad\n", "holds no test items"),
        ("Just prose.\n", "of a known kind"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(text, cause, tmp_path):
    (path := tmp_path / ("items.csv" if text.startswith("good") else "items.txt")).write_text(text)
    with pytest.raises(UserError, match=cause):
        list(read_suites(path))


def test_nonce_sentences_keep_tags_and_function_words(tmp_path):
    (tmp_path / "trees.mrg").write_text(TREES)
    items = list(read_suites(tmp_path, nonce=9))
    originals = items[::10]
    assert [(i.prefix.split()[i.subject], i.good, i.bad, i.attractors) for i in originals] == [
        *(("owner", "sells", "sell", 1), ("Bakers", "carry", "carries", 1)),
        ("Cooks", "are", "is", 1),
    ]
    assert Counter(item.condition for item in items) == {"original": 3, "nonce": 27}
    assert len({item.prefix for item in items}) > 15

    def tagged(item):
        words = f"{item.prefix} {item.good} {item.rest}".lower().split()
        return list(zip(words, item.tags, strict=True))

    known = {pair for item in originals for pair in tagged(item)}
    for index, item in enumerate(items):
        for (word, tag), before in zip(tagged(item), tagged(originals[index // 10]), strict=True):
            assert (word, tag) in known
            assert (word, tag) == before or tag not in ("DT", "IN", ".")
            assert (word == "are") == (before[0] == "are")
    with pytest.raises(UserError, match="tagged"):
        list(read_suites("agreement", nonce=1))


def test_verbs_change_number_both_ways():
    forms = "is are|has have|goes go|tries try|plays play|dies die|uses use|misses miss|woos woo"
    for singular, plural in map(str.split, forms.split("|")):
        assert (other_form(singular, "singular"), other_form(plural, "plural")) == (
            plural,
            singular,
        )


def test_a_syntaxgym_suite_gives_an_item_for_each_prediction(tmp_path):
    variants = {"a": ["As he ate ", ", the soup", "", "cooled ."], "b": ["It", "cooled"]}
    formulas = "(4;%a%) > (2;%b%)", "(*;%a%) > 1"
    first, second = read_suites(write_syntaxgym(tmp_path / "s.json", [variants], *formulas))
    assert (first.formula, second.formula, second.condition) == (*formulas, "prediction 2")
    assert join_regions(first.variants["a"]) == ("As he ate, the soup cooled.", [9, 19, 19, 27])
    for formula, metric, cause in (
        ("(3;%b%) > 0", "sum", "no region 3"),
        ("(1;%c%) > 0", "sum", 'no condition "c"'),
        (formulas[0], "mean", "only"),
    ):
        with pytest.raises(UserError, match=cause):
            list(
                read_suites(
                    write_syntaxgym(tmp_path / "s.json", [variants], formula, metric=metric)
                )
            )


def bracketed(terms):
    return st.tuples(terms, st.sampled_from(["({})", "[ {} ]"])).map(
        lambda drawn: (drawn[1].format(drawn[0][0]), drawn[0][1])
    )


def chained(terms, signs):
    """Text, and its value worked out from left to right."""

    def fold(drawn):
        (text, value), others = drawn
        for sign, (more, other) in others:
            text, value = f"{text} {sign}{more}", signs[sign](value, other)
        return text, value

    others = st.lists(st.tuples(st.sampled_from(sorted(signs)), terms), max_size=2)
    return st.tuples(terms, others).map(fold)


REGIONS = st.sampled_from([("(1;%a%)", 3.0), ("( 2; %a% )", 5.5), ("(*;%no-gap_b%)", 8.0)])
ATOMS = REGIONS | st.integers(-9, 9).map(lambda n: (str(n / 2), n / 2))
SIGNS = {"+": float.__add__, "-": float.__sub__}
SUMS = chained(ATOMS | bracketed(chained(ATOMS, SIGNS)), SIGNS)
COMPARISONS = st.builds(
    lambda left, sign, right: (f"{left[0]}{sign[0]}{right[0]}", sign[1](left[1], right[1])),
    chained(REGIONS, SIGNS),
    st.sampled_from([("<", float.__lt__), (">", float.__gt__), ("=", float.__eq__)]),
    SUMS,
)
EITHER = {"|": bool.__or__}
TRUTHS = COMPARISONS | bracketed(chained(COMPARISONS, EITHER))


@settings(max_examples=60)
@given(chained(chained(TRUTHS, {"&": bool.__and__}), EITHER))
def test_a_formula_has_the_value_that_it_was_built_with(formula):
    text, value = formula
    try:
        assert parse_formula(text).evaluate(VALUES) == value
    except UserError as error:
        assert "has over" in str(error)


@given(st.lists(st.sampled_from(["(1;%a%)", *"()[]<=&+-1.%;", "import", "٣"]), max_size=8))
def test_any_text_is_a_formula_or_is_refused(parts):
    try:
        formula = parse_formula("".join(parts))
    except UserError:
        return
    assert formula.evaluate(VALUES) in (True, False)


@pytest.mark.parametrize(
    "text",
    [
        *("(1;%a%) < len('x')", "(1;%a%) + 1", "1 < (1;%a%) < 4", "(1;%a%) & 1", "1 < 2"),
        *("[(1;%a%) < 1)", "[" * 5000, ""),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_not_a_formula_is_refused(text):
    with pytest.raises(UserError, match="the formula"):
        parse_formula(text)


def test_the_published_files_have_their_published_sizes(shared_data):
    sizes = {"gulordava": 410, "giulianelli": 1727, "lakretz/NA_tasks/nounpp.txt.gz": 2400}
    sizes |= {"linzen/subj_agr_filtered.text.gz": 7489, "blimp/npi_present_1.jsonl.gz": 1000}
    assert {name: len(list(read_suites(shared_data / name))) for name in sizes} == sizes
    assert len({item.suite for item in read_suites(shared_data / "syntaxgym")}) == 34


@pytest.mark.parametrize(
    "sentence",
    [
        *("The owl|'s barn", "It is|n't", "The owl|’re", "He said |'run'", "(|an owl|)"),
        *("猫が|走る", "猫が|Tokyo", "แมว|วิ่ง", "猫 が |走る", "He said |猫", "고양이가 |달린다"),
    ],
)
def test_regions_are_joined_as_the_language_is_written(sentence):
    regions = [region.strip() for region in sentence.split("|")]
    assert join_regions(regions)[0] == sentence.replace("|", "")


def test_whole_sentences_keep_their_spaces():
    for sentences in (("The owl 's here", "The owl 're here"), ("猫が 走る", "猫が 走れ")):
        item = Item.pair("own", "suite", "all", *split_pair(*sentences))
        assert tuple(join_regions(each)[0] for each in item.variants.values()) == sentences
        assert f"{item.prefix} {item.good}" == sentences[0]
