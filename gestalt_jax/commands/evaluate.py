"""Prints how a finished run does on other labelled papers."""

from pathlib import Path
from typing import Any

import gestalt_jax
from gestalt_jax.desk import fairness
from gestalt_jax.desk.reports import tables
from gestalt_jax.desk.reports.results import SYNTHETIC_RUN, metrics_tables
from gestalt_jax.evaluation import metrics


def main(run: Path, table: Path, out: Path, **options: Any) -> None:
    done = gestalt_jax.evaluate(run, table, out, **options)
    results, task = done.results, done.run.task
    for reason, ids in results["left_out"].items():
        print(f"Not measured: {len(ids):,} ({reason}).")
    print(f"\n{metrics_tables(task, results)}")
    rows = [["calibration", "n", "predicted", "observed", "95% interval"]]
    for number, each in enumerate(results["calibration"], 1):
        means = (f"{each[key]:.3f}" for key in ("predicted", "observed"))
        rows.append([f"part {number}", f"{each['n']:,}", *means, _range(each["interval"])])
    print(f"{tables.text(rows)}\n")
    if "groups" in results:
        name = metrics.NAMES[task.headline]
        rows = [[options["group"], "n", name, "95% interval"]]
        for each in (group for group in results["groups"] if "n" in group):
            figures = [f"{each['n']:,}", f"{each[task.headline]:.3f}", _range(each["interval"])]
            rows.append([fairness.shown(each["group"]), *figures])
        print(f"{tables.text(rows)}\n")
    if done.cut_off:
        everyone = done.groups[-1]
        print(f"The cut-off for a loss of at most {done.cut_off.max_loss:.1%} did this here:")
        print(
            f"  good papers lost {everyone.good_lost}\n  bad papers removed {everyone.bad_removed}"
        )
        if "groups" in results:
            print(f"\n{tables.text(fairness.table(done.groups, options['group']))}\n")
        print(*fairness.remarks(done.groups, done.cut_off), fairness.REMINDER, sep="\n")
    elif task.is_decision:
        print("The run has too few good validation papers for a 5% cut-off; try --max-loss=0.2.")
    if done.run.dataset["synthetic"]:
        print(SYNTHETIC_RUN)
    print(*results["warnings"], f"The results are in {out}", sep="\n")


def _range(interval: list[float]) -> str:
    return "{:.3f} to {:.3f}".format(*interval)
