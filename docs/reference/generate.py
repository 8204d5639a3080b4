"""Write the reference pages beside this file, from the code: python docs/reference/generate.py"""

import inspect
import tempfile
from importlib import import_module
from pathlib import Path

import docstring_parser

import unitgloss
from unitgloss.analysis.database import Database
from unitgloss.analysis.run import Run
from unitgloss.cli.app import build_app
from unitgloss.common.options import options_of

NOTICE = "<!-- Written by generate.py. Change the code, and run that again. -->"
MODULES = (
    *("jobs", "analysis", "report", "diagnostics", "export", "serving", "models", "experiments"),
    *("cli.demo", "cli.doctor", "common"),
)
COLUMNS = """
    SELECT table_name, list(format('`{}` {}', column_name, lower(data_type)) ORDER BY column_index)
    FROM duckdb_columns() WHERE NOT internal AND table_name[1] <> '_' GROUP BY 1 ORDER BY 1
"""


def commands():
    yield build_app().generate_docs().replace("# unitgloss", "# Commands", 1).strip()


def python():
    yield "# Python"
    main = ", ".join(f"`{name}`" for name in unitgloss.__all__)
    yield f"These are all the public names. `import unitgloss` gives {main} and `__version__`."
    groups = {}
    for module in (import_module(f"unitgloss.{name}") for name in MODULES):
        yield f"## {module.__name__}"
        for name in module.__all__:
            yield from described(name, getattr(module, name), groups)
            for method in ("sql", "df", "close") if name == "Run" else ():
                yield from described(f"Run.{method}", getattr(Run, method), groups)
    yield "## Shared keywords"
    for title, options in groups.items():
        yield f"### {title}"
        yield listing(options.values())


def described(name, thing, groups):
    """Keywords that several functions share are left in `groups`, by their title."""
    text = docstring_parser.parse(inspect.getdoc(thing) or "", docstring_parser.Style.GOOGLE)
    yield f"### {name}"
    options = [] if inspect.isclass(thing) else list(options_of(thing).values())
    own = [option for option in options if not option.group and option.name != "self"]
    if not inspect.isclass(thing):
        plain = inspect.Signature([x.parameter.replace(annotation=x.parameter.empty) for x in own])
        yield f"```python\n{name}{plain}\n```"
    yield from filter(None, (text.short_description, text.long_description))
    if documented := [option for option in own if option.help]:
        yield listing(documented)
    shared = {}
    for option in options:
        if option.group:
            groups.setdefault(option.group, {}).setdefault(option.name, option)
            shared.setdefault(option.group, []).append(f"`{option.name}`")
    for title, names in shared.items():
        yield f"[{title}](#{title.lower().replace(' ', '-')}): {', '.join(names)}."


def listing(options):
    def line(option):
        default = option.parameter.default
        shown = option.group and default is not None and default is not option.parameter.empty
        choices = f" One of {', '.join(f'`{x!r}`' for x in option.choices)}." * bool(option.choices)
        return f"- `{option.name}{f'={default!r}' if shown else ''}`: {option.help}{choices}"

    return "\n".join(map(line, options))


def tables():
    yield "# Tables"
    yield "Every public table and view of a run. [The SQL page](../sql.md) says what they mean."
    with tempfile.TemporaryDirectory() as scratch, Database.create(Path(scratch, "run")) as empty:
        names, columns = empty.query(COLUMNS).to_pydict().values()
    rows = (f"| `{name}` | {', '.join(own)} |" for name, own in zip(names, columns, strict=True))
    yield "\n".join(["| name | columns and their types |", "|---|---|", *rows])


def pages():
    return {
        Path(__file__).with_name(f"{page.__name__}.md"): "\n\n".join([NOTICE, *page()]) + "\n"
        for page in (commands, python, tables)
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
