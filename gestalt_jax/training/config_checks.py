"""Refuses a key that a program has added to a config, and that nothing would read."""

import dataclasses
import difflib
from collections.abc import Callable

from ml_collections import ConfigDict

from gestalt_jax.errors import UserError
from gestalt_jax.training.families.registry import FAMILIES, GANS
from gestalt_jax.training.settings import flatten

# The shipped configs that show a custom network's keys. Any other family has its own.
_CUSTOM = ("han_st", "resnet18")
_OF_A_TABLE = ("data.columns.", "data.options.", "data.encoding", "data.pdfs")


def check_keys(config: ConfigDict, keys_of: Callable[[str], set[str]]) -> None:
    """`keys_of` gives the keys of a shipped config, so a key is known once its file shows it."""
    name, keys = config.model.name, set(flatten(config))
    if name == "blend":
        return
    known = _of_the_data(config).union(*map(keys_of, _CUSTOM if name == "custom" else [name]))
    known |= {"balance"} if config.task == "classes" else set()
    if name == "custom":
        module = config.model.get("module")
        if not dataclasses.is_dataclass(module):  # which its family refuses
            return
        known |= {"model.module", *(f"model.{field.name}" for field in dataclasses.fields(module))}
    for other in (*FAMILIES, *GANS) if keys - known else ():
        # With another `model.name`, a config still has all the keys of the one that it began as.
        theirs = keys_of(other) if other != "custom" else set()
        if all(key in keys or key.startswith(_OF_A_TABLE) for key in theirs):
            known |= theirs
    if unknown := sorted(keys - known):
        raise UserError(f"{name} reads no config key '{unknown[0]}'; {hint(unknown[0], known)}")


def hint(key: str, known: set[str]) -> str:
    close = sorted(name for name in known if name.endswith(f".{key}"))
    close += difflib.get_close_matches(key, sorted(known), n=1)
    return f"did you mean '{close[0]}'?" if close else f"the keys are {', '.join(sorted(known))}"


def _of_the_data(config: ConfigDict) -> set[str]:
    """A user's own builder may have any options."""
    from gestalt_jax.training import variants  # it imports NumPy

    if not isinstance(builder := config.data.builder, str):
        return {key for key in flatten(config) if key.startswith("data.options.")}
    sources = (variants.pdfs(variant, variants.VARIANTS) for variant in variants.VARIANTS)
    return {key for each in sources if each.data.builder == builder for key in flatten(each)}
