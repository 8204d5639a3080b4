"""Errors that the user can fix, and the checks that raise them."""

from importlib.util import find_spec

EXTRAS = {
    "torch": ("torch", "onnxscript", "safetensors"),
    "benepar": ("benepar", "transformers"),
    "translation": ("torch", "safetensors", "sacrebleu"),
    "pandas": ("pandas",),
    "transformers": ("torch", "onnxscript", "transformers"),
    "triton": ("tritonclient", "grpc"),
    "ray": ("ray",),
    "remote": ("upath", "s3fs"),
}


class UserError(Exception):
    """Bad input. The message says what is wrong and how to fix it. The command exits with 2."""


def require_extra(extra: str, purpose: str) -> None:
    if missing := [module for module in EXTRAS[extra] if find_spec(module) is None]:
        raise UserError(f"{purpose} needs {', '.join(missing)}. {install_command(extra)}")


def install_command(extra: str) -> str:
    return f'In the unitgloss checkout, run: pip install ".[{extra}]"'


def require_unit(layer: str, unit: int, units: int) -> None:
    if not 0 <= unit < units:
        raise UserError(f"{layer} has no unit {unit}. Its units are 0 to {units - 1}.")


def require_format(found: object, supported: int, what: object) -> None:
    """Refuse a stored file whose format this release does not read."""
    if str(found) not in map(str, range(1, supported + 1)):
        raise UserError(
            f"{what} has format version {found}, and this unitgloss reads up to {supported}. "
            "Upgrade unitgloss."
        )


def first_line(error: BaseException) -> str:
    """The first line of a library's error, to quote in a message of our own."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
