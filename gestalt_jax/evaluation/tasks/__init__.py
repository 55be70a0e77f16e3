"""The things that can be predicted. Each subclass of `Task` in this folder with a `name` is one."""

import importlib
import pkgutil

from gestalt_jax.evaluation.tasks.base import Task as Task

TASKS: dict[str, Task] = {
    kind.name: kind()
    for module in pkgutil.iter_modules(__path__, f"{__name__}.")
    for kind in vars(importlib.import_module(module.name)).values()
    if isinstance(kind, type) and issubclass(kind, Task) and "name" in vars(kind)
}
