"""The first steps of a text's preprocessing: taking it from its file, and removing its markup."""

import dataclasses
import re
from collections.abc import Sequence

from gestalt_jax.data.examples import Example, Preprocessor
from gestalt_jax.errors import Unreadable
from gestalt_jax.paper import Paper
from gestalt_jax.reading.markup import plain
from gestalt_jax.reading.sources import with_text

_MINOR_WORDS = frozenset(
    "a an and as at by for from in into of on or the through to via with".split()  # noqa: SIM905
)


@dataclasses.dataclass(frozen=True)
class FromPdfs:
    """A text preprocessor that first takes the text from the PDF, where a paper has no other."""

    preprocessor: Preprocessor
    bodies: bool = True  # False for a model that has seen only abstracts

    def __call__(self, papers: Sequence[Paper]) -> Sequence[Example | Unreadable]:
        filled = with_text(papers)
        for index, paper in enumerate(filled):
            if not self.bodies and isinstance(paper, Paper) and paper.abstract:
                filled[index] = dataclasses.replace(paper, body="")
        examples = iter(self.preprocessor([paper for paper in filled if isinstance(paper, Paper)]))
        return [next(examples) if isinstance(paper, Paper) else paper for paper in filled]


@dataclasses.dataclass(frozen=True)
class WithoutMarkup:
    preprocessor: Preprocessor

    def __call__(self, papers: Sequence[Paper]) -> Sequence[Example | Unreadable]:
        return self.preprocessor(list(map(plain_paper, papers)))


def plain_paper(paper: Paper) -> Paper:
    body = "\n\n".join(map(plain, re.split(r"\n\s*\n", paper.body)))
    title, abstract = plain(paper.title), plain(paper.abstract)
    title = _title_case(title, abstract) if title.isupper() else title
    return dataclasses.replace(paper, title=title, abstract=abstract, body=body)


def _title_case(title: str, abstract: str) -> str:
    """Some templates print the title in capitals. A name like LLMs is spelt as in the abstract."""
    names = {
        word.upper(): word for word in re.findall(r"\w+", abstract) if word[1:] != word[1:].lower()
    }

    def spelt(word: re.Match[str]) -> str:
        is_minor = word[0].lower() in _MINOR_WORDS and not re.search(
            r"(^|[:?] )$", title[: word.start()]
        )
        return word[0].lower() if is_minor else names.get(word[0], word[0].capitalize())

    return re.sub(r"\w+('\w+)?", spelt, title)
