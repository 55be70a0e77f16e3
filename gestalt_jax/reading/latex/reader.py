"""Typesets a project's main file, adds its bibliography, and makes a `Document` of the parts."""

import dataclasses
import itertools
import posixpath
import re
import unicodedata
from pathlib import Path

from gestalt_jax.errors import NotText
from gestalt_jax.reading import assembly, markup, wording
from gestalt_jax.reading.document import Document, Part, Passage
from gestalt_jax.reading.latex import bibliography, commands, faults, project, tokens
from gestalt_jax.reading.latex.galley import Draft
from gestalt_jax.reading.latex.tokens import STOP
from gestalt_jax.reading.latex.typesetter import Typesetter

_UNDECODED = re.compile("[\udc80-\udcff]+")
_INPUTENC = {"latin1": "cp1252", "ansinew": "cp1252", "latin9": "iso8859-15", "latin2": "iso8859-2"}
_INPUTENC |= {"applemac": "mac-roman", "cp1250": "cp1250", "cp1252": "cp1252"}
_MOST_DOUBTS = 5


def document(path: Path) -> Document:
    files = project.open_project(path)
    typesetter = _typeset(files)
    doubts = [*files.doubts, *typesetter.expander.doubts, *_add_bibliography(files, typesetter)]
    doubts += [f"{what} in {at} is never closed." for what, at in typesetter.stream.unclosed]

    def finished(draft: Draft) -> Part:
        text = typesetter.references.resolved("".join(draft.pieces))
        bounds = itertools.pairwise([*draft.starts.values(), None] if len(draft.starts) > 1 else [])
        lines = ("".join(draft.pieces[start:end]) for start, end in bounds)
        pieces = tuple(map(Passage, map(typesetter.references.resolved, lines), draft.starts))
        return dataclasses.replace(draft.part, text=_plain(text, draft, typesetter), pieces=pieces)

    zones: dict[str, list[Part]] = {"preamble": [], "front": [], "main": [], "appendix": []}
    for draft in typesetter.galley.drafts:
        if (part := finished(draft)).text or part.number:
            zones[draft.zone].append(part)
    title = [finished(typesetter.title)] if typesetter.title else []
    known = typesetter.references
    entries = {key: Part("reference", e.text, e.place) for key, e in known.entries.items()}
    if not title and zones["front"] and assembly.could_be_title(first := zones["front"][0]):
        title, zones["front"] = [dataclasses.replace(first, kind="title")], zones["front"][1:]
    hidden = [part for part in map(finished, typesetter.hidden) if len(part.text.split()) > 2]
    front = (*zones["preamble"], *zones["front"])
    title_notes = [Passage(part.text, part.place) for part in front if part.kind == "aside"]
    broken, source = faults.sifted(typesetter)
    if len(doubts := list(dict.fromkeys(doubts))) > _MOST_DOUBTS:
        doubts[_MOST_DOUBTS:] = [f"There are {len(doubts) - _MOST_DOUBTS:,} more such faults."]
    return assembly.assemble(
        [*title, *_front_matter(zones["preamble"], zones["front"], zones["main"]), *zones["main"]],
        in_body=("heading", "paragraph"),
        doubts=doubts,
        references=entries.values(),
        cited=tuple(entry for key, entry in entries.items() if key in known.cited_in_main),
        appendix=zones["appendix"],
        hidden=tuple(Passage(part.text, part.place) for part in hidden),
        broken_references=broken,
        byline=tuple(each for each in typesetter.credits.byline if each.text),
        imprint=(*typesetter.expander.imprint, *title_notes),
        creators=(*typesetter.credits.creators, *typesetter.credits.in_options()),
        source=source,
        unread=(*dict.fromkeys(typesetter.stream.unread), *faults.cut_off(typesetter)),
        inputs=project.hashed(path, files.sought),
    )


def _typeset(files: project.Project) -> Typesetter:
    typesetter = Typesetter(files)
    if r"\begin{document}" in files.read(files.main):
        typesetter.galley.zone = "preamble"
    typesetter.stream.push([STOP])
    typesetter.expander.include(files.main)
    typesetter.stream.push(list(tokens.tokenize(commands.PRELUDE, "")))
    typesetter.run()
    typesetter.environments.close_floats()
    return typesetter


def _front_matter(preamble: list[Part], front: list[Part], main: list[Part]) -> list[Part]:
    """Before the first heading, what is not prose is names, addresses, keywords and notices."""

    def is_text(part: Part) -> bool:
        is_prose = wording.is_prose(part.text) and len(part.text.split()) > 20
        return part.kind != "paragraph" or is_prose or not main or not has_abstract

    has_abstract = any(part.kind == "abstract" for part in (*preamble, *front))
    kept = [part for part in preamble if part.kind == "abstract"] + list(filter(is_text, front))
    return [part for part in kept if part.kind != "aside"]


def _add_bibliography(files: project.Project, typesetter: Typesetter) -> list[str]:
    """From the .bib files, or else from what BibTeX made of them. Returns any doubts."""
    references, noted = typesetter.references, typesetter.expander.faults
    found = {name: files.find(name, ("", ".bib")) for name in typesetter.bib_files}
    for name in dict.fromkeys(filter(None, found.values())):
        for key, entry in bibliography.from_bib(files.read(name), name, references.cited):
            if references.entries.setdefault(key, entry) is not entry and key in references.cited:
                noted.repeated_keys.append(Passage(key, entry.place))
    missing = [name for name, path in found.items() if not path]
    compiled = files.find(posixpath.basename(files.main)[:-4], (".bbl",))
    if compiled and missing and not typesetter.items:
        missing = []
        references.entries |= dict(bibliography.from_biblatex(files.read(compiled), compiled))
        if r"\bibitem" in files.read(compiled):
            known = len(typesetter.galley.drafts)
            typesetter.stream.push([STOP])
            typesetter.expander.include(compiled)
            typesetter.run()
            del typesetter.galley.drafts[known:]
    for name in () if typesetter.items else missing:
        noted.missing_files.append(Passage(f"\\bibliography{{{name}}}", typesetter.bib_files[name]))
    listed: set[str] = set()
    for key, label, draft in typesetter.items:
        noted.repeated_keys.extend([Passage(key, draft.part.place)] * (key in listed))
        listed.add(key)
        text, label = (_plain(each, draft, typesetter) for each in (draft.pieces[0], label))
        references.entries[key] = bibliography.from_item(text, label, draft.part.place)
    references.is_complete = bool(typesetter.items or (found and not missing))
    is_partial = references.cited.keys() - references.entries.keys()
    unread = missing if is_partial and not references.is_complete else []
    return [f"The bibliography '{name}' was not read." for name in unread]


def _plain(text: str, draft: Draft, typesetter: Typesetter) -> str:
    def decoded(found: re.Match[str]) -> str:
        if not (encoding := _INPUTENC.get(typesetter.expander.encoding.strip())):
            raise NotText(f"{draft.part.place}: this is not UTF-8 text")
        return found[0].encode(errors="surrogateescape").decode(encoding, "replace")

    # `markup.plain` would make a tilde of ∼, and read any $ that is left as a formula.
    text = unicodedata.normalize("NFC", _UNDECODED.sub(decoded, text))
    text = markup.plain(text.replace("∼", "\ue004").replace("$", "\ue005"))
    return text.replace("\ue004", "∼").replace("\ue005", "$")
