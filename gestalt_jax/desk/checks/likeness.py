"""`duplicate` and `mismatch`: what only a comparison of two texts shows."""

import difflib
import itertools
import re
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gestalt_jax import workers
from gestalt_jax.desk.checks import Finding, Results, severity
from gestalt_jax.paper import Paper
from gestalt_jax.reading import markup
from gestalt_jax.reading.document import Document, Place

_REWORDED = 0.2  # the cosine between two abstracts from which they are reported
# Among 2,600 real papers, no two share a tenth of their text unless one is a version of the other.
_SAME_ABSTRACT, _SHARED_TEXT, _SAME_TEXT = 0.95, 0.12, 0.7
_LEAST_WORDS, _LEAST_PHRASES = 20, 20
_PHRASE, _SAMPLED = 6, 16  # a text is known by one in so many of its runs of so many words
_COMMON = 100  # papers. A term in more than these tells no two apart, and would cost most time.
_MOST_COPIES = 5  # that are listed for one paper
_ROWS_AT_ONCE = 100  # that are compared with all the others, which bounds the memory
_SAME_TITLE, _SAME_WORDS, _OTHER_PAPER = 0.85, 0.6, 0.15


class Fingerprint(NamedTuple):
    id: str
    title: str
    abstract: str
    phrases: np.ndarray  # hashes of a sample of its main text


def phrases(document: Document) -> np.ndarray:
    """The sample depends on the words alone, so two copies have the same, in whatever format."""
    text = " ".join(part.text for part in document.main if part.kind == "paragraph")
    codes = np.fromiter(map(zlib.crc32, re.findall(rb"[a-z]{3,}", text.lower().encode())), "u8")
    if len(codes) < _PHRASE:
        return np.zeros(0, "u8")
    runs = np.lib.stride_tricks.sliding_window_view(codes, _PHRASE)
    hashes = runs @ np.cumprod(np.full(_PHRASE, 1_000_003, "u8"))
    return np.unique(hashes[hashes % _SAMPLED == 0])


def duplicates(papers: Sequence[Fingerprint]) -> Iterator[tuple[int, Finding]]:
    """Both papers of a pair get a finding, each with its index."""
    found: dict[tuple[int, int], tuple[bool, str, str]] = {}  # whether it is sure, where, and what
    texts = [f"{each.title} {each.abstract}" for each in papers]
    for pair, cosine in (*similar_abstracts(texts), *_identical(texts)):
        is_same = cosine > _SAME_ABSTRACT
        likeness = "the same as" if is_same else f"much like (cosine {cosine:.2f})"
        found[pair] = is_same, "abstract", f"Its title and abstract are {likeness} those of"
    for pair, share in _shared_text([each.phrases for each in papers]):
        if share > _SAME_TEXT or not found.get(pair, [False])[0]:
            said = f"About {share:.0%} of the shorter text is shared with"
            found[pair] = share > _SAME_TEXT, "main text", said
    for (own, other), (is_sure, where, said) in found.items():
        message = f"{said} paper {papers[other].id}. Compare the two."
        quote = papers[other].title or papers[other].abstract
        yield own, Finding("duplicate", severity(is_sure), Place(where), quote, message)


def _identical(texts: Sequence[str]) -> Iterator[tuple[tuple[int, int], float]]:
    """Very many copies of a text make its terms common, and so escape the search by rare ones."""
    first: dict[str, int] = {}
    for index, text in enumerate(texts):
        if text.count(" ") >= _LEAST_WORDS and (other := first.setdefault(text, index)) != index:
            yield from (((index, other), 1.0), ((other, index), 1.0))


def similar_abstracts(texts: Sequence[str]) -> Iterator[tuple[tuple[int, int], float]]:
    """By the cosine of their words and pairs of words, weighted by how rare each is."""
    from gestalt_jax.evaluation.leakage import term_vectors  # it imports scikit-learn

    vectors, having = term_vectors(texts)
    # Rare terms find the candidates, and all terms then give their cosine.
    rare = vectors.multiply(having <= max(_COMMON, len(texts) // 20)).tocsr()
    rare.eliminate_zeros()
    for pairs in workers.blocks((pair for pair, _ in _products(rare, _REWORDED / 2)), 1000):
        own, other = np.transpose(pairs)
        cosines = np.ravel(vectors[own].multiply(vectors[other]).sum(axis=1)).tolist()
        yield from (each for each in zip(pairs, cosines, strict=True) if each[1] >= _REWORDED)


def _shared_text(samples: Sequence[np.ndarray]) -> Iterator[tuple[tuple[int, int], float]]:
    from scipy import sparse

    sizes = np.array([len(each) for each in samples])
    if np.sum(sizes >= _LEAST_PHRASES) < 2:
        return
    _, columns, counts = np.unique(np.concatenate(samples), return_inverse=True, return_counts=True)
    present = sparse.csr_matrix((1.0 * (counts <= _COMMON)[columns], columns, [0, *sizes.cumsum()]))
    present.eliminate_zeros()
    for pair, shared in _products(present, _LEAST_PHRASES / 4):
        shorter = sizes[list(pair)].min()
        if shorter >= _LEAST_PHRASES and shared > _SHARED_TEXT * shorter:
            yield pair, shared / shorter


def _products(rows: Any, least: float) -> Iterator[tuple[tuple[int, int], float]]:
    """For each row of a sparse matrix, its few largest dot products with the others."""
    columns = rows.T.tocsr()
    for start in range(0, rows.shape[0], _ROWS_AT_ONCE):
        block = (rows[start : start + _ROWS_AT_ONCE] @ columns).tocoo()
        kept = (block.data >= least) & (block.row + start != block.col)
        found = sorted(
            zip(block.row[kept] + start, -block.data[kept], block.col[kept], strict=True)
        )
        for _, own in itertools.groupby(found, lambda each: each[0]):
            for row, negated, column in itertools.islice(own, _MOST_COPIES):
                yield (int(row), int(column)), float(-negated)


def mismatch(form: Paper, document: Document) -> Results:
    """`form` is the paper's row in a table. Its words are sought on the whole opening, in case the
    file's title or abstract has been misread."""
    if not (form.title or form.abstract):
        return
    title, abstract = (part.text if part else "" for part in (document.title, document.abstract))
    opening = " ".join(
        [title, *(each.text for each in document.byline), abstract, document.body[:3000]]
    )
    shared = _abstract_overlap(form.abstract, opening)
    is_retitled = bool(form.title) and not _is_same_title(form.title, title, opening[:400])
    place = document.parts[0].place
    if is_retitled and shared < _OTHER_PAPER:
        message = f"The file seems to be another paper than the form's “{form.title[:150]}”."
        yield Finding("mismatch", "error", place, title, f"{message} Ask for the right file.")
        return
    if is_retitled:
        message = f"The form has another title: “{form.title[:150]}”. Make the two the same."
        yield Finding("mismatch", "warning", place, title, message)
    if shared < _SAME_WORDS:
        message = (
            f"Only {shared:.0%} of the form's abstract is in the file's. Make the two the same."
        )
        yield Finding(
            "mismatch", "warning", (document.abstract or document.parts[0]).place, abstract, message
        )


def stale(source: Document, printed: Document, name: str) -> Results:
    """A PDF of an earlier draft says nothing about the source's length and layout."""
    pairs = set(itertools.pairwise(word for part in printed.parts for word in _words(part.text)))
    for part in filter(None, [source.abstract, *source.main]):
        own = set(itertools.pairwise(_words(part.text)))
        is_prose = part.kind in ("abstract", "paragraph") and len(own) > 2 * _LEAST_WORDS
        if is_prose and len(own & pairs) < len(own) / 3:
            message = f"This is not in {name}, which may be out of date. Compile it again."
            yield Finding("mismatch", "warning", part.place, part.text, message)
            return


def _is_same_title(given: str, read: str, opening: str) -> bool:
    ours, theirs = ("".join(_words(each))[:300] for each in (given, read))
    ratio = difflib.SequenceMatcher(None, ours, theirs, autojunk=False).ratio()
    return ratio >= _SAME_TITLE or ours in "".join(_words(opening))


def _abstract_overlap(given: str, read: str) -> float:
    """The share of the first text's pairs of words that the second has, or 1 if it has none."""
    ours, theirs = (set(itertools.pairwise(_words(each))) for each in (given, read))
    return len(ours & theirs) / len(ours) if ours else 1.0


def _words(text: str) -> list[str]:
    plain = unicodedata.normalize("NFKD", markup.plain(text[:20_000])).lower()
    return re.findall(r"[^\W_]+", re.sub("[\u0300-\u036f-]", "", plain))
