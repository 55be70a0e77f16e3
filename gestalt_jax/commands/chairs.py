"""The commands for a conference's papers: score and evaluate."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gestalt_jax
from gestalt_jax.commands.results import SYNTHETIC_RUN, metrics_tables
from gestalt_jax.desk import comparison_text, cutoffs, screening, tables
from gestalt_jax.desk.scores import ABSTRACT, WHOLE_PAPER
from gestalt_jax.errors import UserError
from gestalt_jax.evaluation import cells, metrics, triage
from gestalt_jax.terminal import printable


def score(run: Path, inputs: Sequence[Path], out: Path, **options: Any) -> None:
    done = gestalt_jax.screen(run, inputs, out, **options)
    counts, first = done.counts, done.first
    if counts["failed"] == counts["rows"]:
        raise UserError(f"nothing could be scored ({first[0].id}: {first[0].error}); see {out}")
    for row in first if counts["rows"] == len(first) else done.failures:
        said = row.error or f"{row.score:.3f}, percentile {row.percentile:.0f}. {row.warning}"
        if row.label:
            said = f"{row.label}, {row.score:.3f}. {row.warning}"
        print(printable(f"{row.id}: {said}".strip()))
    warned = f"; {counts['warned']:,} have a warning" if counts["warned"] else ""
    scored = counts["rows"] - counts["failed"]
    print(f"Scored {scored:,} of {counts['rows']:,} papers into {out}{warned}")
    if counts.get(WHOLE_PAPER) and (whole := done.run.for_whole_papers):
        print(f"The model of whole papers was trained on {whole.dataset_title}.")
    if done.cut_off:
        _print_cut_off(done, out, options)
    for warning in done.run.shortfalls():
        print(warning)
    if done.run.dataset["synthetic"]:
        print(SYNTHETIC_RUN)
    if refused := [row for row in done.failures if row.whole_table]:
        raise UserError(f"no row of {refused[0].source} was scored: {refused[0].error}")


def _print_cut_off(done: screening.Screening, out: Path, options: dict[str, Any]) -> None:
    assert done.cut_off
    threshold, from_past = done.cut_off.threshold, options.get("past") or options.get("per_group")
    run, below = done.run, "their group's cut-off" if threshold is None else f"{threshold:.4g}"
    if done.counts.get(WHOLE_PAPER) and (whole := done.cut_off.of_whole_papers) is not None:
        below = f"{whole:.4g}" + f" (abstracts: {below})" * bool(done.counts.get(ABSTRACT))
        run, threshold = run.for_whole_papers or run, whole
    print(
        f"Flagged {done.counts['flagged']:,} below {below}"
        f". In expectation this loses at most {done.cut_off.max_loss:.1%} of good papers, "
        f"if they are like the {'past' if from_past else 'validation'} papers."
    )
    if only := done.cut_off.only_basis:
        other = ABSTRACT if only == WHOLE_PAPER else WHOLE_PAPER
        if count := done.counts.get(other):
            print(
                f"The past papers' basis is '{only}', so none of the {count:,} whose basis is "
                f"'{other}' is flagged. Give both years in the same form."
            )
    if threshold is not None and not from_past:  # the past papers may include the test split
        test = run.predictions("test")
        lost, removed = triage.outcome(test.labels, test.scores, threshold)
        print(f"On the test split:\n  good papers lost {lost}\n  bad papers removed {removed}")
    if done.groups:
        print(f"\n{tables.text(cutoffs.group_table(done.groups, options['group']))}\n")
        if not done.groups[-1].good_lost.total:
            print("To count the good papers lost, give papers with decisions as --past=TABLE.")
        elif from_past:
            print(
                "Losses are counted on the past papers, which also set the cut-off. "
                "'gestalt evaluate' counts them on others."
            )
        else:
            print("Losses are counted on the past papers.")
        for remark in cutoffs.remarks(done.groups, done.cut_off):
            print(remark)
        print(f"This table, whose ranges are 95% intervals, is in {screening.groups_path(out)}")
    print(cutoffs.REMINDER)


def evaluate(run: Path, table: Path, out: Path, **options: Any) -> None:
    done = gestalt_jax.evaluate(run, table, out, **options)
    results, (task, *further) = done.results, done.tasks
    for reason, ids in results["left_out"].items():
        print(f"Not measured: {len(ids):,} ({reason}).")
    print(
        f"\nFor {task.column}:" * bool(further or not done.run),
        metrics_tables(task, results),
        sep="\n",
    )
    for other in further:
        print(f"For {other.column}:\n{metrics_tables(other, results['targets'][other.column])}")
    for note in [] if done.run else comparison_text.notes([results, *results["targets"].values()]):
        print(f"{note}\n")
    rows = [["calibration", "n", "predicted", "observed", "95% interval"]]
    for number, each in enumerate(results["calibration"], 1):
        means = (f"{each[key]:.3f}" for key in ("predicted", "observed"))
        rows.append([f"part {number}", f"{each['n']:,}", *means, cells.span(each["interval"])])
    if rows[1:]:
        print(f"{tables.text(rows)}\n")
    if measured := [group for group in results.get("groups", ()) if "n" in group]:
        metric = next(name for name in measured[0] if name in metrics.NAMES)
        rows = [[options["group"], "n", metrics.NAMES[metric], "95% interval"]]
        for each in measured:
            figures = [f"{each['n']:,}", f"{each[metric]:.3f}", cells.span(each["interval"])]
            rows.append([cutoffs.shown(each["group"]), *figures])
        print(f"{tables.text(rows)}\n")
    if done.cut_off:
        everyone = done.groups[-1]
        print(f"The cut-off for a loss of at most {done.cut_off.max_loss:.1%} did this here:")
        print(
            f"  good papers lost {everyone.good_lost}\n  bad papers removed {everyone.bad_removed}"
        )
        if "groups" in results:
            print(f"\n{tables.text(cutoffs.group_table(done.groups, options['group']))}\n")
        print(*cutoffs.remarks(done.groups, done.cut_off), cutoffs.REMINDER, sep="\n")
    elif task.is_decision:
        print("Too few good validation papers have a score for a 5% cut-off; try --max-loss=0.2.")
    if done.run and done.run.dataset["synthetic"]:
        print(SYNTHETIC_RUN)
    print(*results["warnings"], f"The results are in {out}", sep="\n")
