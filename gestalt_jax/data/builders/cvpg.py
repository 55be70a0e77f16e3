"""Computer Vision Paper Gestalt (Huang, 2018): conference papers against workshop papers."""

import collections
import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from gestalt_jax.data.builders import cvf
from gestalt_jax.data.builders.base import PaperBuilder
from gestalt_jax.errors import UserError
from gestalt_jax.paper import Paper, stable_fraction
from gestalt_jax.reading.pdf.pages import IMAGE_SUFFIXES

VALIDATION_SHARE = 0.1
TABLE_1 = {
    **{"CVPR2013": (471, 80), "ICCV2013": (454, 101), "CVPR2014": (540, 61)},
    **{"CVPR2015": (602, 113), "ICCV2015": (526, 116), "CVPR2016": (643, 184)},
    **{"CVPR2017": (783, 251), "ICCV2017": (621, 350), "CVPR2018": (978, 247)},
}
_VENUES = "CVPR|ICCV|ECCV|WACV|ACCV"
_EDITION = re.compile(rf"({_VENUES})W?[-_ ]?(20\d\d)|(20\d\d)[-_ ]?({_VENUES})")
_TRACKS = {"conference": "conference", "workshop": "workshop", "workshops": "workshop"}


class Cvpg(PaperBuilder):
    """Crawled, or from PDFs or ready grids under folders named conference and workshop."""

    def sources(self) -> list[Path]:
        return [self.path] if self.path else cvf.crawl(self._editions("editions"))[0]

    def papers(self, split: str) -> Iterator[Paper]:
        return (paper for its_split, paper in self._papers if its_split == split)

    @staticmethod
    def census(ids: Iterable[str]) -> list[str]:
        counts = collections.Counter(tuple(paper_id.split("/")[:2]) for paper_id in ids)
        lines = ["edition    conference (published)  workshop (published)"]
        for edition in dict.fromkeys([*TABLE_1, *sorted(edition for edition, _ in counts)]):
            good, bad = TABLE_1.get(edition, ("-", "-"))
            ours = counts[edition, "conference"], counts[edition, "workshop"]
            lines.append(f"{edition:<10} {ours[0]:>10} {good:>11}  {ours[1]:>8} {bad:>11}")
        return lines

    def _editions(self, option: str) -> list[str]:
        editions = self.options[option].upper().replace(",", " ").split()
        if not all(re.fullmatch(r"[A-Z]+\d{4}", edition) for edition in editions):
            raise UserError(f"data.options.{option} must be a list such as CVPR2017,ICCV2017")
        return editions

    def _files(self) -> Iterator[tuple[Path, Path]]:
        """Each file, and the part of its path that says what it is."""
        if self.path:
            folders, root = [self.path], self.path
        else:
            folders, dead = cvf.crawl(self._editions("editions"))
            root = folders[0].parent.parent
            if dead:
                self.notes.append(f"{len(dead)} links could not be followed, such as {dead[0]}")
        for folder in folders:
            for path in sorted(folder.rglob("[!.]*")):
                if path.suffix.lower() in (".pdf", *IMAGE_SUFFIXES):
                    yield path.absolute(), path.relative_to(root)

    @functools.cached_property
    def _papers(self) -> list[tuple[str, Paper]]:
        wanted, test = self._editions("editions"), self._editions("test")
        found, remarks = [], collections.Counter[str]()
        for path, relative in self._files():
            folders = [name.lower() for name in relative.parent.parts]
            track = next((_TRACKS[name] for name in folders if name in _TRACKS), None)
            match = _EDITION.search(str(relative).upper())
            edition = (match[1] or match[4]) + (match[2] or match[3]) if match else "unknown"
            if track is None:
                remarks["lie under neither conference/ nor workshop/ and are left out"] += 1
            elif match and edition not in wanted + test:
                remarks["are of editions outside data.options.editions and are left out"] += 1
            else:
                held_out = stable_fraction(path.stem) < VALIDATION_SHARE
                split = "validation" if held_out else "train"
                if "test" in folders or (edition in test and "train" not in folders):
                    split = "test"
                rest = [
                    part
                    for part in relative.parts
                    if part.lower() not in (edition.lower(), *_TRACKS)
                ]
                paper_id = "/".join([edition, track, *rest])
                found.append(
                    (split, Paper(paper_id, pdf=str(path), accepted=track == "conference"))
                )
        self.notes += [f"{count} files {remark}." for remark, count in remarks.items()]
        self.notes.append(f"The test split is {', '.join(test)}, or what lies in a test/ folder.")
        return found
