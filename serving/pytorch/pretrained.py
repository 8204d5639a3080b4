"""Loading a Hugging Face model exactly as it was saved, or not at all.

Weights come from safetensors only, and a repository's own code is never run. `options` go to
`from_pretrained`, as `revision` does.
"""

import dataclasses
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy, deepcopy
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from packaging.version import Version
from safetensors import safe_open
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from ...common import UserError
from ...common.errors import first_line, install_command
from ...common.progress import note

INSTALLED = Version(transformers.__version__)
CLASSIFIER = "ForSequenceClassification"
CAUSAL_MODELS = set(MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.values())
# Settings that transformers 4 obeyed and 5 does not, each with the value that changes nothing.
RETIRED = {"position_embedding_type": "absolute", "pruned_heads": {}}
# Old files keep these beside the weights. GPT-2's causal mask is called attn.bias.
CONSTANTS = ("attn.bias", "attention.bias", "masked_bias", "inv_freq")
SAFE_FILE = re.compile(r"[^/\\]+\.safetensors(\.index\.json)?")
FLOATS = {"F64": torch.float64, "F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16}


def load_config(name: str, **options: Any) -> Any:
    """A model's configuration. One with settings that transformers would ignore is refused."""
    if INSTALLED.major < 5:
        raise UserError(
            f"transformers {INSTALLED} ignores settings of newer models, such as the rotary base. "
            f"Version 5 is needed. {install_command('transformers')}"
        )
    with _loading(name) as warnings:
        if options.get("revision") and Path(name).is_dir():  # transformers would read that folder
            name = str(Path(hf_hub_download(name, "config.json", **options)).parent)
        config = AutoConfig.from_pretrained(name, trust_remote_code=False, **options)
        undeclared = _undeclared(config)
    messages = (warning.getMessage() for warning in warnings)
    ignored = [text.rpartition(": ")[2] for text in messages if "Unrecognized keys" in text][:1]
    if getattr(config, "rope_parameters", None):  # mmBERT has this entry, which was never read
        undeclared.pop("position_embedding_type", None)
    ignored += [key for key, usual in RETIRED.items() if undeclared.get(key, usual) != usual]
    # Older files are full of leftovers that no version reads, but a newer one may mean them.
    if newer := Version(config.transformers_version or "0").release[:2] > INSTALLED.release[:2]:
        ignored += undeclared
    if ignored:
        fix = f"Install transformers {config.transformers_version}, which saved it."
        raise UserError(
            f"transformers {INSTALLED} would ignore these settings of {name}: "
            f"{', '.join(ignored)}. "
            + (fix if newer else "If they do not matter, remove them from its config.json.")
        )
    if undeclared and hasattr(config, "auto_map"):
        note(
            f"Warning: {name} has code of its own, which is not run. transformers' version of the "
            f"model is, and may ignore: {', '.join(undeclared)}."
        )
    if (file := getattr(config, "transformers_weights", None)) and not SAFE_FILE.fullmatch(file):
        raise UserError(f"{name} takes its weights from {file}, and not from its own safetensors.")
    # config.json can name kernels to download and run, and some architectures fetch their own.
    config._attn_implementation = config._experts_implementation = None
    os.environ.setdefault("USE_HUB_KERNELS", "0")
    return config


def count_weights(config: Any) -> int:
    """How many numbers the model's parameters hold. Nothing is read or allocated."""
    with _loading(config.name_or_path), torch.device("meta"):
        model = _auto_class(config).from_config(deepcopy(config), trust_remote_code=False)
    return sum(weight.numel() for weight in model.parameters())


def load_pretrained(config: Any, dtype: torch.dtype = torch.float32, **options: Any) -> Any:
    """The model of a `load_config`, with its head if it is a classifier or a causal model."""
    name = config.name_or_path
    with _loading(name):
        model, report = _auto_class(config).from_pretrained(
            name,
            config=config,
            dtype=dtype,
            trust_remote_code=False,
            use_safetensors=True,
            output_loading_info=True,
            **options,
        )
    if missing := [key for key in report["missing_keys"] if not key.startswith("pooler.")]:
        raise UserError(f"{name} has no weights for {min(missing)}, so they would be random.")
    if unused := [key for key in report["unexpected_keys"] if _is_in_a_block(key, model)]:
        raise UserError(
            f"transformers {INSTALLED} has no place for the weight {min(unused)} of {name}, so it "
            "would run a different model. Check its config.json, or upgrade transformers."
        )
    return model


def load_tokenizer(name: str, **options: Any) -> Any:
    with _loading(name):
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, **options)
    # With no files to read, transformers makes a tokenizer that has only its special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise UserError(f"{name} has no tokenizer. Save it there too, or give --tokenizer.")
    return tokenizer


def revision_of(name: str) -> str:
    """The commit at which a model is on the hub now, or in the cache when offline."""
    with _loading(name):
        return _folder_of(name).name


def stored_dtypes(name: str, **options: Any) -> set[torch.dtype]:
    """The floating-point types in the files of a model that has been loaded."""
    kinds = set()
    with _loading(name):
        for path in _folder_of(name, **options).glob("*.safetensors"):
            with safe_open(path, "pt") as file:
                keys = file.keys()
                kinds |= {file.get_slice(x).get_dtype() for x in keys if not x.endswith(CONSTANTS)}
    return {FLOATS[kind] for kind in kinds & FLOATS.keys()}


def save_pretrained(model: Any, folder: Path) -> None:
    with _loading(type(model).__name__):
        model.save_pretrained(folder)


def with_padding_id(model: Any) -> Any:
    """A classifier that takes batches. It shares its weights with `model`, which is not changed.

    A causal classifier reads the last token that is not padding, and refuses a batch if its
    configuration has no padding id. With an id that no token has, it reads the very last.
    """
    if getattr(model.config.get_text_config(), "pad_token_id", None) is not None:
        return model
    model = copy(model)
    model.config = deepcopy(model.config)
    model.config.get_text_config().pad_token_id = -1
    return model


def _folder_of(name: str, **options: Any) -> Path:
    return Path(str(transformers.utils.cached_file(name, "config.json", **options))).parent


def _auto_class(config: Any) -> Any:
    saved_as = config.architectures or ()
    if any(each.endswith(CLASSIFIER) for each in saved_as):
        return AutoModelForSequenceClassification
    return AutoModel if CAUSAL_MODELS.isdisjoint(saved_as) else AutoModelForCausalLM


def _undeclared(config: Any) -> dict[str, Any]:
    """The saved entries that the configuration's class neither declares nor derives."""
    known = {*vars(dataclasses.replace(deepcopy(config))), "model_type", "auto_map"}
    found = {key: value for key, value in vars(config).items() if key not in known}
    for part in (getattr(config, key, None) for key in config.sub_configs):
        found |= _undeclared(part) if part else {}
    return {key: value for key, value in found.items() if value is not None and key[0] != "_"}


def _is_in_a_block(key: str, model: Any) -> bool:
    """Whether a saved weight belongs in one of the model's blocks, rather than in a head."""
    blocks = tuple(
        f"{path}.{index}."
        for path, module in model.base_model.named_modules()
        if isinstance(module, torch.nn.ModuleList)
        for index in range(len(module))
    )
    inside = key.removeprefix(f"{model.base_model_prefix}.").startswith(blocks)
    return inside and not key.endswith(CONSTANTS)


@contextmanager
def _loading(name: str) -> Iterator[list[logging.LogRecord]]:
    """Collects transformers' warnings instead of printing them, and words its errors."""
    logger, collector = logging.getLogger("transformers"), BufferingHandler(capacity=2**31)
    before = logger.handlers, logger.level, logger.propagate
    logger.handlers, logger.propagate = [collector], False
    logger.setLevel(logging.WARNING)
    bars = transformers.logging.is_progress_bar_enabled()
    transformers.logging.disable_progress_bar()
    try:
        yield collector.buffer
    except Exception as error:  # the hub, the parsers and safetensors each have their own
        raise UserError(
            f"Cannot load {name}: {first_line(error)}\nGive the name or folder of a model with "
            "safetensors weights, a tokenizer, and no code of its own."
        ) from error
    finally:
        logger.handlers, level, logger.propagate = before
        logger.setLevel(level)
        if bars:
            transformers.logging.enable_progress_bar()
