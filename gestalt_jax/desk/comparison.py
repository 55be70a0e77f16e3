"""The result tables of several runs on one split, beside the figures that the papers publish."""

import collections
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gestalt_jax import cache
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation import metrics, significance
from gestalt_jax.training import run_folder, seeds, settings, variants, workdirs
from gestalt_jax.training.results import HELD_OUT
from gestalt_jax.training.run_folder import Run

# What the two papers publish, which is shown for runs on their own data and input only.
# Keyed by network and number of tags. PeerRead's pairs are accuracy and AUC.
_MODELS = (("awe", 0), ("bilstm", 0), ("han", 0), ("han", 3))
_PEERREAD = {
    "peerread_ai": ((0.741, 0.793), (0.924, 0.711), (0.889, 0.625), (0.896, 0.705)),
    "peerread_cl": ((0.737, 0.740), (0.801, 0.744), (0.803, 0.712), (0.818, 0.745)),
    "peerread_lg": ((0.729, 0.662), (0.796, 0.743), (0.767, 0.743), (0.787, 0.758)),
}
# The accuracies that Table 5 cites, in the order of `_PEERREAD`. Our `joint` has its own page grids
# and image network, so Shen et al.'s is not its figure.
_OTHERS = {
    "Kang et al. (2018)": (0.926, 0.757, 0.707),
    "BiLSTM of Shen et al. (2019)": (0.915, 0.762, 0.811),
    "Joint of Shen et al. (2019)": (0.934, 0.771, 0.799),
}
_S2ORC_R2 = (0.238, 0.267, 0.275, 0.285)
_CVPG_ACCURACY = 0.92
# Papers that were learnt from (training and validation), papers that were tested on, and the share
# by which ours may differ: PeerRead comes split, but S2ORC's set and CVPG must be built again.
_SIZES = {
    "peerread_ai": (3682 + 205, 205, 0.0),
    "peerread_cl": (2374 + 132, 132, 0.0),
    "peerread_lg": (4543 + 252, 253, 0.0),
    "s2orc": (78894 + 4383, 4382, 0.05),
    "cvpg": (5896, 1225, 0.01),
}
# A config that has one of these keys must give it this value.
_SPLITS = {"folds": 0, "hold_out": "", "data.cohort": "", "data.weight": "", "also": ""}
_TEXT = {"data.max_characters": 20_000, "data.cutoff": "characters", "data.section_tags": False}
_PAGES = {"data.mask": "banner", "data.min_pages": 7, "data.renderer": "poppler", "data.size": 224}
Groups = dict[str, list[Run]]  # the seeds of each experiment, by its name
Record = dict[str, Any]


class Comparison(list[tuple[str, list[list[str]]]]):
    """Tables, each as a title and rows of text with a header. docs/api.md describes the numbers."""

    def __init__(self) -> None:
        self.results: list[Record] = []
        self.differences: list[Record] = []


def compare(
    runs: Sequence[Run | str | Path], *, by_dataset: bool = False, split: str = "test"
) -> Comparison:
    if split not in HELD_OUT:
        raise UserError(f"the split must be validation or test, not '{split}'")
    by_papers = collections.defaultdict(list)
    for run in run_folder.open_distinct(runs):
        by_papers[run.predictions(split).papers(), run.task.classes].append(run)
    if len(by_papers) > 1 and not by_dataset:
        first, second, *_ = (shared[0].path for shared in by_papers.values())
        raise UserError(
            f"{first} and {second} have different {split} sets and cannot be paired; "
            "--by-dataset prints a table for each"
        )
    done = Comparison()
    for shared in by_papers.values():
        groups, where = group_seeds(shared), {"dataset": shared[0].dataset_title, "split": split}
        title = f"{split.capitalize()} split of {shared[0].dataset_title}"
        figures, gains = _figures(groups, split), _differences(groups, split)
        done.results += [where | each for each in figures]
        done.differences += [where | each for each in gains]
        done.append((title, _results_table(groups, split, figures)))
        if gains:
            done.append((f"{title}, paired differences of those means", _paired_table(gains)))
            merged = f"with each row's seeds merged, which compares {seeds.FITTED_MODELS}"
            done.append((f"{title}, the paper's test {merged}", _papers_table(gains)))
    return done


def group_seeds(compared: Sequence[Run]) -> Groups:
    by_settings = collections.defaultdict(list)
    for run in compared:
        data = [run.dataset.get(key) for key in ("digest", "latex")]
        by_settings[cache.digest([_settings(run), data, run.provenance])].append(run)
    groups: Groups = {}
    for runs in by_settings.values():
        for first, second in itertools.combinations(runs, 2):
            if first.config.seed == second.config.seed:
                raise UserError(f"{first.path} and {second.path} are one experiment and one seed")
        name = _name(runs[0], compared)
        groups[f"{name} ({runs[0].path})" if name in groups else name] = runs
    return groups


def _figures(groups: Groups, split: str) -> list[Record]:
    records = []
    for name, runs in groups.items():
        task, baseline = runs[0].task, runs[0].results["baseline"][split]
        each = {key: seeds.values(runs, split, key) for key in (*task.metrics, *task.also_compared)}
        is_better = seeds.beats_baseline(runs, split)
        cited = published_figures(runs[0].config, runs[0].dataset) if split == "test" else {}
        records.append(
            {
                "model": name,
                "runs": [str(run.path) for run in runs],
                "n": runs[0].results[split]["n"],
                **{key: float(np.mean(values)) for key, values in each.items()},
                "metric": task.headline,
                "interval": seeds.figure(runs, split, task.headline).interval,
                "seeds": each,
                "baseline": {key: baseline.get(key, 0.0) for key in each},
                "length_alone": runs[0].results.get("length_alone", {}).get(split),
                "beats_baseline": is_better,
                "warning": seeds.shortfall(runs, split, is_better),
                "published": cited,
            }
        )
    return records


def _differences(groups: Groups, split: str) -> list[Record]:
    """A record for each pair of models and each metric that is compared."""
    first = _first(groups)
    if len(groups) == 1:
        return []
    task, labels = first.task, first.predictions(split).by_id().labels
    pairs = [(later, earlier) for earlier, later in itertools.combinations(groups, 2)]
    records: list[Record] = []
    for metric in (task.headline, *task.also_compared, task.test_metric):
        measured = {name: seeds.measured(groups[name], split, metric) for name in groups}
        gains = [significance.difference_of_means(measured[a], measured[b]) for a, b in pairs]
        holm = significance.holm([gain.p_value for gain in gains])
        for (model, against), gain, holm_p in zip(pairs, gains, holm, strict=True):
            sides = groups[model], groups[against]
            record = {
                "model": model,
                "against": against,
                "compares": "methods" if seeds.are_methods(*sides) else seeds.FITTED_MODELS,
                "metric": metric,
                "difference": gain.value,
                "interval": gain.interval,
                "test": "bootstrap" + " and seeds" * (max(map(len, sides)) > 1),
                "p": gain.p_value,
                "holm_p": holm_p,
            }
            if metric == task.test_metric:
                scores = (seeds.stacked(runs, split, metric) for runs in sides)
                record |= {"merged_test": task.test_name, "merged_p": task.p_value(labels, *scores)}
            records.append(record)
    return records


def _results_table(groups: Groups, split: str, figures: Sequence[Record]) -> list[list[str]]:
    first, baseline, size = _first(groups), figures[0]["baseline"], str(figures[0]["n"])
    cutoffs = {_words(runs[0]) for runs in groups.values()} - {""}
    interval = f"{metrics.NAMES[first.task.headline]} 95% interval"
    names = [metrics.NAMES[key] for key in baseline]
    rows = [["model", "runs", "n", *names, interval, "warning", "published", "words per paper"]]
    rows[0].append(f"{metrics.NAMES[first.task.headline]} of length alone")
    constant = [f"{value:z.3f}" for value in baseline.values()]
    rows.append([f"{first.task.baseline_name} baseline", "", size, *constant, *[""] * 5])
    others = (published_by_others(runs[0].config, runs[0].dataset) for runs in groups.values())
    for name, cited in next(filter(None, others), {}).items() if split == "test" else ():
        rows.append([name, "", "", *[""] * len(names), "", "", _cited(cited), "", ""])
    for runs, each in zip(groups.values(), figures, strict=True):
        own = [*map(_spread, each["seeds"].values()), "{:.3f} to {:.3f}".format(*each["interval"])]
        words = _words(runs[0]) if len(cutoffs) > 1 else ""
        remarks = [each["warning"], _cited(each["published"]), words]
        remarks.append(f"{each['length_alone']['value']:z.3f}" if each["length_alone"] else "")
        rows.append([each["model"], str(len(runs)), size, *own, *remarks])
    filled = [column for column in zip(*rows, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*filled, strict=True)]


def _paired_table(differences: Sequence[Record]) -> list[list[str]]:
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for each in differences:
        pair, name = (each["model"], each["against"]), metrics.NAMES[each["metric"]]
        is_headline = pair not in rows
        row = rows.setdefault(pair, {"model": pair[0], "against": pair[1]})
        row[f"Δ {name}"] = f"{each['difference']:+.3f}"
        interval = "({:+.3f}, {:+.3f})".format(*each["interval"])
        row["Δ 95% interval" if is_headline else f"Δ {name} 95% interval"] = interval
        if is_headline:
            row |= {"p": f"{each['p']:.2g}", "Holm p": f"{each['holm_p']:.2g}"}
    for each in differences:
        rows[each["model"], each["against"]]["compares"] = each["compares"]
    return [list(next(iter(rows.values()), {})), *(list(row.values()) for row in rows.values())]


def _papers_table(differences: Sequence[Record]) -> list[list[str]]:
    tested = [each for each in differences if "merged_test" in each]
    rows = [[each["model"], each["against"], f"{each['merged_p']:.2g}"] for each in tested]
    return [["model", "against", f"{tested[0]['merged_test']} p"], *rows]


def _first(groups: Groups) -> Run:
    return next(iter(groups.values()))[0]


def _settings(run: Run) -> dict[str, object]:
    own = {key: value for key, value in workdirs.identity(run.config).items() if key != "seed"}
    # An identity leaves this key out when it is off, which is when a row's name must show it.
    return own | ({"data.clean": run.config.data.clean} if "clean" in run.config.data else {})


def _name(run: Run, compared: Sequence[Run]) -> str:
    """The config's name, and the settings or modules that tell it from others of that name."""
    namesakes = [_settings(other) for other in compared if other.name == run.name]
    differing = [
        f"{key.rpartition('.')[2]}={'none' if value == '' else value}"
        for key, value in _settings(run).items()
        if any(other.get(key) != value for other in namesakes)
    ]
    # Earlier releases recorded no code, so there is nothing to name.
    twins = [each for each in compared if _settings(each) == _settings(run) and each.provenance]
    edited = [
        f"{module.removeprefix('gestalt_jax.')}@{digest[:4]}"
        for module, digest in run.provenance.items()
        if any(other.provenance.get(module, digest) != digest for other in twins)
    ]
    return " ".join([run.name, *differing, *edited[:2]])


def _cited(figures: Mapping[str, float]) -> str:
    return ", ".join(f"{metrics.NAMES[key]} {value:.3f}" for key, value in figures.items())


def _spread(values: Sequence[float]) -> str:
    return f"{np.mean(values):.3f}" + (f" ± {np.std(values, ddof=1):.3f}" if values[1:] else "")


def _words(run: Run) -> str:
    words = run.dataset.get("words")
    shape = "{mean:.0f} ± {deviation:.0f} (median {median:.0f}, {least:.0f} to {most:.0f})"
    return shape.format(**words) if words else ""


def published_figures(config: Any, dataset: Mapping[str, Any] | None = None) -> dict[str, float]:
    """What was published for this model, data and input, if anything.

    A run's `dataset` shows whether the files were those that the config names.
    """
    variant, model = config.variant, config.model
    network = (model.name, config.data.get("tags"))
    is_rebuilt = _is_resnet18(config) if variant == "cvpg" else network in _MODELS
    if not is_rebuilt or not _is_the_papers_input(config, dataset):
        return {}
    if variant == "cvpg":
        return {"accuracy": _CVPG_ACCURACY}
    if variant == "s2orc":
        return {"r2": _S2ORC_R2[_MODELS.index(network)]}
    return dict(zip(("accuracy", "auc"), _PEERREAD[variant][_MODELS.index(network)], strict=True))


def published_by_others(
    config: Any, dataset: Mapping[str, Any] | None = None
) -> dict[str, dict[str, float]]:
    """What was published for this data with models that we do not rebuild."""
    if config.variant not in _PEERREAD or not _is_the_papers_input(config, dataset):
        return {}
    place = list(_PEERREAD).index(config.variant)
    return {name: {"accuracy": accuracies[place]} for name, accuracies in _OTHERS.items()}


def _is_the_papers_input(config: Any, dataset: Mapping[str, Any] | None) -> bool:
    if (variant := config.variant) not in _SIZES:
        return False
    source, ours = variants.base(variant, [variant]), settings.flatten(config)
    needed = {"task": source.task, "data.builder": source.data.builder}
    needed |= {f"data.options.{key}": value for key, value in source.data.options.items()}
    needed |= variants.UNCORRECTED.get(variant, {})
    optional = _SPLITS | (_PAGES if variant == "cvpg" else _TEXT)
    return (
        all(ours.get(key) == value for key, value in needed.items())
        and all(ours.get(key, value) == value for key, value in optional.items())
        and (dataset is None or _has_the_published_sizes(variant, dataset["sizes"]))
    )


def _has_the_published_sizes(variant: str, sizes: Mapping[str, int]) -> bool:
    learnt_from, tested, tolerance = _SIZES[variant]
    pairs = ((sizes["train"] + sizes["validation"], learnt_from), (sizes["test"], tested))
    return all(abs(ours - theirs) <= tolerance * theirs for ours, theirs in pairs)


def _is_resnet18(config: Any) -> bool:
    """On one square page grid. A network's depth may be that of its weights."""
    model = config.model
    if model.name != "resnet18" or model.by_page or config.data.height not in (0, config.data.size):
        return False
    return model.depth == 18 or (
        not model.depth and (model.weights == "none" or "resnet18" in model.weights)
    )
