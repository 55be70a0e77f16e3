"""Which links lead to the authors' own pages. Most lead to others' work."""

import re
from collections.abc import Iterator, Sequence

from gestalt_jax.desk.checks.findings import Occurrence, occurrences
from gestalt_jax.reading.document import Part, Passage

_OWNED_LINK = re.compile(
    r"(?i)\b(?:(?:github\.com|gitlab\.com|bitbucket\.org|huggingface\.co(?:/datasets|/spaces)?"
    r"|wandb\.ai|sites\.google\.com/(?:view|site))/ ?(?P<owner>[\w.-]*\w)"
    r"|(?P<site>[\w-]{1,60})\. ?github\. ?io|[\w.]{1,60}/[~∼˜](?P<user>\w+)"
    r"|(?P<shared>dropbox\.com|drive\.google\.com))[^\s)]*"
)
_CLAIM = re.compile(
    r"(?i)\b(our|we (\w+ ){0,2}(release|provide|publish|open.?source|share|make))\b"
    r"|(project|demo) (web)?(page|site)|^\W*\d?\W*((the|all|source) )*(code|website|data and code)"
    r"|\b(codes?|implementation)\b[^.]{0,60}\b(available|released|found)\b"
)
_BORROWED = re.compile(
    r"(?i)\b(we (\w+ )?(use|utili[sz]e|adopt|adapt|follow|employ|buil[dt])|using|based|built on"
    r"|builds? (up)?on|adapted|official|original|their|baselines?|et al|taken from|provided by)"
)
_RELEASE = re.compile(r"(?i)\b(our (\w+ )?code|we (\w+ )?release)\b")
_ANONYMOUS = re.compile(r"(?i)(?<![a-z])anon|anonym")


def own_links(parts: Sequence[Part]) -> Iterator[tuple[Passage, str]]:
    """Each with the account that it names, or with "" if it is to a shared drive."""
    promised = {each.place for each in occurrences(_RELEASE, parts)}
    seen = set()
    for each in occurrences(_OWNED_LINK, (p for p in parts if "/" in p.text or ".io" in p.text)):
        owner = each.match[each.match.lastgroup or 0]
        # A footnote may hold only the address, where its page or line announces the code.
        is_own = _is_claimed(each) or (len(each.before) < 20 and each.place in promised)
        if is_own and owner not in seen and not _ANONYMOUS.search(owner):
            seen.add(owner)
            yield Passage(each.quote, each.place), "" if each.match["shared"] else owner


def _is_claimed(link: Occurrence) -> bool:
    is_said = _CLAIM.search(link.before) and not _BORROWED.search(link.before)
    return bool(is_said) or link.part.kind == "abstract"
