"""Removes text that records a paper's outcome instead of describing its work.

Authors add links, announce released code and note the venue once a paper is accepted, and use
anonymous forms of the same while it is under review. A model would learn the label from these.

Stored runs score with these rules, so they are part of the run format.
"""

import dataclasses
import itertools
import re
from collections.abc import Iterable, Sequence

from gestalt_jax.data.examples import Example, Preprocessor
from gestalt_jax.data.text import splitting
from gestalt_jax.errors import Unreadable
from gestalt_jax.paper import Paper


class Patterns:
    """Regular expressions in any letter case, each tried only on text that could match it.

    Trying a pattern takes a hundred times as long as looking for a fixed word. So each comes after
    its keywords, with | between them, of which every match holds one.
    """

    def __init__(self, *alternatives: tuple[str, str]) -> None:
        self.alternatives = [
            (keywords.split("|"), re.compile(pattern, re.IGNORECASE))
            for keywords, pattern in alternatives
        ]

    def occur_in(self, text: str) -> bool:
        # To `re`, the dotted and the dotless Turkish I are both an i.
        folded = text.replace("İ", "i").replace("ı", "i").casefold()
        for keywords, pattern in self.alternatives:
            for keyword in keywords:
                if keyword in folded:
                    if pattern.search(text):
                        return True
                    break
        return False


_LINK = Patterns(
    ("http|ftp:|www.|\\url|\\href", r"https?:|\bftp://|\bwww\.\w|\\url\b|\\href\b"),
    (
        "/",
        r"\w\.(com|org|net|io|ai|co|edu|gov|ly|me|dev|app|page|site|science|cc|gl|be|de|cn|uk)/\w",
    ),
    (
        "github.|gitlab.|bitbucket.|4open",
        r"\w\.(github|gitlab)\.io\b|\b(github|gitlab|bitbucket)\.(com|org)\b|\b4open\.science",
    ),
    ("url|link", r"\bthis (https? )?url\b|[\[<(](url|link)\b[^\])>]{0,40}[\])>]"),
)

# What authors release. "Data" and "models" are also what most papers are about, so those words
# count only in the set phrases below.
_CODE = (
    r"(code(s|bases?)?|implementations?|scripts?|repo(s|sitory|sitories)?|checkpoints?|demos?"
    r"|(project|web|home) ?(page|site)s?|software|toolkit|toolbox|library|package|leaderboard)"
)
_THING = (
    rf"({_CODE}|data|data ?sets?|models?|weights|benchmarks?|corpus|resources?|materials?"
    r"|artifacts?|videos?|samples|examples|results|framework|work|project|everything)"
)
_ADVERBS = r"((\w+ly|also|all|now|soon|already|both)[ -])*"
_WE = (
    r"we ((will|would|shall|also|have|now|further|furthermore|then|plan to|intend to|commit to|are"
    r"|\w+ly) )*"
)
_RELEASING = r"(releas(e|ed|ing)|open[- ]?sourc(e|ed|ing)|publish(ed)?|share)"
_RELEASED = r"(released|open[- ]?sourced?|public|published|available|accessible)"
_PLACE = (
    r"(supp(l|lement\w*)?\b|appendix|attachment|git ?(hub|lab)|hugging ?face|zenodo|kaggle|pypi"
    r"|anonym\w+|(project|web|home|demo) ?(page|site)|repo(sitory)?\b|link\b|url\b|here\b|online\b)"
)
_AFTER_REVIEW = (
    r"\b(upon|after|on|following|pending) (the |its |our |this )?((paper|manuscript|work)('s)? )?"
    r"(acceptance|publication)\b(?! (rate|prob|bias|length|criteri|date|record))"
    r"|\b(if|once|when|after) (the |this |our )?((paper|manuscript|work|it) (is|gets|has been) )?"
    r"accepted\b(?! (tokens?|by the))"
)
_START = r"^\W*(\\\w+\W+)*"  # a sentence may open with markup
_PURPOSE = r"([^,]{0,160}, ){0,2}"  # "To support future research, "
_RELEASING_CLUES = "releas|sourc|publish|share"
_RELEASED_CLUES = "released|source|publi|available|accessible"
_PLACE_CLUES = (
    "supp|appendix|attachment|git|hugging|zenodo|kaggle|pypi|anonym|page|site|repo|link|url|here"
    "|online"
)
_RELEASE = Patterns(
    # "Code and models are publicly available."
    (
        _RELEASED_CLUES,
        rf"\b{_CODE}\b.{{0,120}}\b(is|are|be|been|being) {_ADVERBS}(made )?{_ADVERBS}{_RELEASED}\b"
        rf"|{_START}{_PURPOSE}(our|all)\b.{{0,80}}\b(is|are|been) {_ADVERBS}"
        rf"(made )?{_ADVERBS}{_RELEASED}\b"
        rf"|{_START}(the )?([\w-]+,? ){{1,6}}(is|are|been) {_ADVERBS}(made )?{_ADVERBS}{_RELEASED}"
        r"( (online|now|soon|publicly|to the \w+( community)?|for [\w ]{1,40}|under [\w .-]{1,40}"
        r"|(up)?on request|to (support|facilitate|foster|encourage|promote|enable|ensure) .*))?\W*$"
        rf"|\b(will|shall|to) {_ADVERBS}be {_ADVERBS}(made )?{_ADVERBS}(released|open[- ]?sourced?"
        r"|public|published)\b"
        rf"|\bwill {_ADVERBS}be {_ADVERBS}(made )?{_ADVERBS}{_RELEASED}\b",
    ),
    (
        "will be |is online|are online",
        rf"\b{_CODE}\b.{{0,120}}\b(will be {_ADVERBS}(shared|provided|uploaded)|(is|are) online)\b",
    ),
    # "Videos can be found in the supplement."
    (
        _PLACE_CLUES,
        rf"\b{_THING}\b.{{0,120}}\b(available|found|provided|included|attached|hosted|released"
        r"|uploaded|given|supplied|enclosed|submitted|accessed|viewed|seen|(is|are))"
        rf" (at|in|on|via|as|with|through|from)\W+(\w+ ){{0,3}}{_PLACE}",
    ),
    (" suppl", rf"\b{_CODE}\b.{{0,60}}\b(in|as) (the |our )?suppl"),
    (
        "provided|attached|included",
        rf"{_START}([\w-]+,? ){{0,3}}{_CODE}\b.{{0,60}}\b(is|are|be) (also )?(provided|attached"
        r"|included)\b",
    ),
    # "We release our code."
    (
        _RELEASING_CLUES,
        rf"{_START}{_PURPOSE}{_WE}{_RELEASING} (?!an? ).{{0,100}}\b{_THING}\b"
        rf"|\b{_WE}{_RELEASING} ([\w-]+ ){{0,3}}{_CODE}\b"
        rf"|\bwe (will|plan to|intend to|commit to) {_ADVERBS}{_RELEASING}\b",
    ),
    ("provide ", rf"\b{_WE}provide ([\w-]+ ){{0,3}}(codes?|open[- ]source)\b"),
    (
        "make |made |making ",
        rf"\b{_WE}(make|made|making) .{{0,100}}\b{_THING}\b.{{0,60}}\b{_RELEASED}\b",
    ),
    # "Code available.", "Project page: …", "See our website."
    (
        f"{_RELEASED_CLUES}|coming|attached",
        rf"{_START}([\w-]+,? ){{0,5}}{_THING} {_ADVERBS}({_RELEASED}|coming|attached)\b.{{0,40}}$",
    ),
    (":", rf"{_START}([\w&/-]+,? ){{0,3}}{_CODE}( [\w&]+){{0,3}}\W*:\W*\S*\W*$"),
    (
        "see |visit |check |refer to ",
        rf"\b(see|visit|check( out)?|refer to) (our|the) (\w+ ){{0,3}}{_PLACE}",
    ),
    ("anonym", r"\banonym\w+ (\w+ )?(link|url|repo\w*|code|git ?hub|web ?(site|page)|project)\b"),
    ("accept|publication", _AFTER_REVIEW),
)
_VENUE = (
    r"((?-i:[A-Z]{3,}|NeurIPS)"
    r"|(the )?(\w+ ){0,7}(conference|workshop|journal|proceedings|symposium|transactions))"
)
_NOTICE = Patterns(
    (
        "accepted|published|presented|appear|submitted|forthcoming",
        rf"{_START}((this|our|the) (\w+ )?(paper|work|manuscript|article|version) (\w+ ){{1,3}})?"
        r"(accepted|published|presented|to appear|appears?|appeared|submitted|forthcoming)"
        rf" (at|to|in|by|as|for)\b.{{0,60}}?\b{_VENUE}",
    ),
    (
        "accepted|rejected|withdrawn",
        r"\b(this|our) (paper|manuscript|submission) (was|is|has been)"
        r" (accepted|rejected|withdrawn)\b"
        r"|\baccepted (for (publication|presentation)|as an? (oral|poster|spotlight))",
    ),
    (
        "oral |spotlight |poster ",
        rf"{_START}(\w+ ){{0,4}}(oral|spotlight|poster)( \w+)? at {_VENUE}",
    ),
    (
        "published|camera|anonymous",
        r"\bpublished as an? \w+ paper|\bcamera[- ]ready\b|\banonymous (authors?|submission)\b",
    ),
    (
        "review|anonymity",
        rf"{_START}((this |the )?(paper|work|manuscript) )?(is )?(currently )?"
        r"under (\S+ )?review\b"
        r"|\b(omitted|removed|hidden|withheld|redacted|anonymi[sz]ed) (\w+ ){1,4}"
        r"(review|anonymity)",
    ),
    (
        "20",
        rf"{_START}(?-i:[A-Z]{{3,}}|NeurIPS)\W{{0,2}}20\d\d\b"
        r"(\W+(oral|spotlight|poster|paper))*\W*$",
    ),
)
# A sentence that announces a release and also says what was done or found.
_DESCRIBES = re.compile(
    r"\b(we (\w+ )?|and )(show|find|propose|introduce|present|develop|demonstrate|construct|curate"
    r"|collect|evaluate|prove|build|create|design|train|conduct|study|derive|perform)\b"
    r"|\bwe (\w+ )?(developed|created|collected|built|trained)\b"
    r"|\b(release|source) (\S+, )?(an?|the first) (?!(\w+ )?(link|repo|anonym|permiss|open))"
    r"|\b(outperform|surpass|achiev)(e?s?|ing)\b"
    rf"|{_START}(however|although|while|since|because|when|if|despite|unfortunately|existing|most"
    r"|many|often|typically|in (practice|many))\b"
    r"|\b(not|no|few|rarely|seldom|only)\b.{0,60}\b(available|released|public|accessible)",
    re.IGNORECASE,
)
# Notices are often added in haste, without the full stop or the space that would set them apart.
_UNMARKED_BREAK = re.compile(
    r"(?<=[a-z]{2}\.)(?=(?:Our|The|We|Codes?|Project) )"
    r"|(?<=[.?!]) (?=code|https?:|www\.|github\.)"
    r"|(?<=[a-z\d%)]) (?=(?:Our|The) (?:source )?code|Codes? (?:is|are|will) )"
    r"|(?<=\b[A-Z]\.) (?=Codes?\b|Accepted|Project|Source)"
    r"|https?://\S{1,300}(?<![),])\s+(?=[A-Z])"
    r"|\n[ \t\r]*\n\s*"
)
_CLAUSE = re.compile(r"[,;] (?:and|with) |; | [—–] ")
_ASIDE = re.compile(
    r"(?<! at)(?<! in)(?<! on)(?<!:)"  # in "Code is at [URL]", the whole sentence is the notice
    r"(?:\s?\\footnote\{(?:[^{}]|\{[^{}]*\})*\}|\s\([^()]*\)|\s\[[^\[\]]*\](?!\())"
)
# Every notice has one of these, and looking for them first makes the cleaning much faster.
_HINT_WORDS = (
    "http|ftp:|www.|href|url|git|bitbucket|4open|releas|publi|availab|accessib|online|accept"
    "|appendix|attach|hugging|zenodo|kaggle|pypi|anonym|page|site|code|implementation|script"
    "|checkpoint|software|toolkit|toolbox|library|package|leaderboard|coming|submi|presented"
    "|spotlight|poster|oral |review|withdrawn|rejected"
)
_HINT_FORMS = {  # each under a piece that it must hold
    "/": r"\.\w+/",
    "link": r"link\b",
    "sourc": r"open.?sourc",
    "share": r"shared?\b",
    "supp": r"supp(l|\b)",
    "repo": r"repo(s|\b)",
    "here": r"here\W*$",
    "demo": r"demos?\b",
    "appear": r"to appear|appear\w* (at|in)",
    "camera": r"camera.ready",
    "20": r"20\d\d",
}
_HINTS = {word: re.compile(re.escape(word)) for word in _HINT_WORDS.split("|")}
_HINTS |= {clue: re.compile(form) for clue, form in _HINT_FORMS.items()}


@dataclasses.dataclass(frozen=True)
class Cleaned:
    """A text preprocessor that sees each paper without its notices."""

    preprocessor: Preprocessor

    def __call__(self, papers: Sequence[Paper]) -> Sequence[Example | Unreadable]:
        return self.preprocessor(list(map(clean_paper, papers)))


def clean_paper(paper: Paper) -> Paper:
    # A title such as "Accepted at ICLR: A Study" is no notice, and a paper must keep its title.
    title = clean(paper.title) or paper.title
    return dataclasses.replace(
        paper, title=title, abstract=clean(paper.abstract), body=clean(paper.body)
    )


def clean(text: str) -> str:
    """The text without its notices. Text that has none comes back unchanged."""
    if not (hints := _hints(text.lower(), _HINTS)):
        return text
    kept = "".join(
        _without_notices(sentence, hints) for sentence in splitting.split_sentences(text)
    )
    return text if kept == text else kept.strip()


def is_notice(sentence: str) -> bool:
    sentence = " ".join(sentence.split())
    if _LINK.occur_in(sentence) or _NOTICE.occur_in(sentence):
        return True
    return _RELEASE.occur_in(sentence) and not _DESCRIBES.search(sentence)


def _without_notices(sentence: str, hints: Iterable[str]) -> str:
    """Of a sentence that may be several, with nothing to mark their ends."""
    if not _hints(sentence.lower(), hints):
        return sentence
    ends = [found.end() for found in _UNMARKED_BREAK.finditer(sentence)]
    pieces = (sentence[start:end] for start, end in itertools.pairwise([0, *ends, None]))
    return "".join(map(without_notice, pieces))


def _hints(lowered: str, among: Iterable[str]) -> list[str]:
    """The text may go on after a sentence's end, so "here" counts wherever it stands."""
    clues = [clue for clue in among if clue in lowered]
    return [clue for clue in clues if clue == "here" or _HINTS[clue].search(lowered)]


def without_notice(sentence: str) -> str:
    """Keeps the first half of "We beat the baselines, and our code is public."."""
    lowered = sentence.lower()
    if not any(_HINTS[clue].search(lowered) for clue in _hints(lowered, _HINTS)):
        return sentence
    space = sentence[len(sentence.rstrip()) :]
    sentence = _ASIDE.sub(lambda aside: "" if is_notice(aside[0]) else aside[0], sentence)
    for joint in list(_CLAUSE.finditer(sentence))[-3:]:
        before, after = sentence[: joint.start()], sentence[joint.end() :]
        if is_notice(after) and _DESCRIBES.search(before) and not is_notice(before):
            return f"{before}.{space}"
    if is_notice(sentence):
        return space if space.count("\n") > 1 else ""  # the end of a paragraph stays
    return sentence
