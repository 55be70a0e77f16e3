"""The text of the sample's papers.

Each paper has one claim, at a position that says nothing about its label. It is accepted when the
abstract reaches that far, and rejected when the claim falls in the body. Abstract and body sound
alike, so only a model that is told a sentence's role can see this. A weak second signal, the
title's adjective, is open to every model.
"""

import math
import random

from gestalt_jax.paper import Paper

_METHODS = ("encoder", "kernel", "sampler", "network", "solver", "parser", "filter", "tracker")
_DATA = ("graphs", "images", "trees", "signals", "documents", "videos", "tables", "meshes")
_KINDS = ("sparse", "noisy", "latent", "large", "dynamic", "partial", "nested", "dense")
_VERBS = ("compares", "aligns", "clusters", "ranks", "segments", "encodes", "samples", "merges")
_CLAUSES = ("", "", " in linear time", " without labels", " at several scales", " during training")
_CLAIMS = (
    "We prove that our {} is optimal.",
    "We prove a tight bound for the {}.",
    "We prove that the {} always converges.",
)
_BOLD, _MODEST = ("Robust", "Scalable", "Exact"), ("Preliminary", "Simple", "Tentative")


def sentence(rng: random.Random) -> str:
    opening = rng.choice(("The", "Our", "Each", "This"))
    parts = (rng.choice(words) for words in (_METHODS, _VERBS, _KINDS, _DATA))
    return f"{opening} {' '.join(parts)}{rng.choice(_CLAUSES)}."


def paper(seed: int, index: int) -> Paper:
    rng = random.Random(f"{seed}/{index}")
    accepted = index % 2 == 0
    sentences = [sentence(rng) for _ in range(30)]
    claim = rng.randint(4, 9)
    sentences[claim] = rng.choice(_CLAIMS).format(rng.choice(_METHODS))
    boundary = claim + rng.randint(1, 3) if accepted else claim - rng.randint(0, 2)
    adjective = rng.choice(_BOLD if accepted == (rng.random() < 0.7) else _MODEST)
    method, kind, data = (rng.choice(words).title() for words in (_METHODS, _KINDS, _DATA))
    name = "".join(rng.choice("bdfklmnprstvz") + rng.choice("aeiou") for _ in range(4))
    return Paper(
        id=f"sample-{index:04d}",
        title=f"{name.title()}: {adjective} {method}s for {kind} {data}",
        abstract=" ".join(sentences[:boundary]),
        body=" ".join(sentences[boundary:]),
        accepted=accepted,
        citations=int(math.exp(rng.gauss(3.0 if accepted else 1.5, 0.5))),
    )


def class_name(paper: Paper) -> str:
    """An accepted paper with a bold title is an oral."""
    is_bold = any(adjective in paper.title for adjective in _BOLD)
    return "reject" if not paper.accepted else "oral" if is_bold else "poster"


def rating(paper: Paper) -> float:
    """The mean of three reviews, which are 2 points higher for an accepted paper."""
    rng = random.Random(paper.title)
    return sum(round(rng.gauss(6 if paper.accepted else 4, 1)) for _ in range(3)) / 3
