"""What common commands and environments print.

A signature has a letter for each argument: `s` a star, `o` an [option], `r` an (option), `m` a
group that is not printed, and `p` one that is.
"""

import unicodedata


def _each(names: str, value: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), value)


SIGNATURES = {
    **_each(
        """emph textbf textit textsc texttt textsf textrm textsl textup textmd textnormal text mbox
        hbox fbox underline uline ul hl centerline textsuperscript textsubscript
        MakeUppercase MakeLowercase uppercase lowercase shortstack smash""",
        "",  # their argument is read as any group is
    ),
    **_each(
        """centering noindent indent small footnotesize scriptsize tiny normalsize large Large LARGE
        huge Huge bf it em rm sc sf tt sl bfseries itshape scshape ttfamily sffamily rmfamily
        upshape mdseries normalfont boldmath unboldmath relax protect sloppy raggedright raggedleft
        selectfont leavevmode unskip ignorespaces nobreak allowbreak makeatletter makeatother hline
        begingroup endgroup global long expandafter noexpand endcsname onecolumn tableofcontents
        NoValue - / @ ! listoftodos FloatBarrier qedhere vfil hfil par justifying frenchspacing null
        nonumber strut singlespacing onehalfspacing doublespacing linenumbers nolinenumbers""",
        "",
    ),
    **_each(
        """vspace hspace enlargethispage pagestyle thispagestyle pagenumbering bibliographystyle
        citestyle setcitestyle index glossary phantom hphantom vphantom stepcounter refstepcounter
        newlength hyphenation graphicspath hypersetup lstset tikzset pgfplotsset sisetup rowcolor
        svgpath usetikzlibrary linespread setstretch cline fontfamily fontseries
        fontshape fontencoding selectlanguage markright setlist setminted urlstyle typeout message
        ding AtBeginDocument AtEndDocument theoremstyle newboolean newtoggle newbool glsadd
        marginpar todo sout st Description needspace cellcolor pagecolor arrayrulecolor
        missingfigure fxnote fxwarning fxerror fxfatal comment pdfcomment marginnote""",
        "som",
    ),
    **_each(
        """author affiliation affil address institute institution email ead date keywords keyword
        ccsdesc terms subtitle shorttitle titlerunning authorrunning icmltitlerunning icmlkeywords
        runningtitle runningauthor orcid authornote titlenote acmYear acmDOI acmISBN acmPrice
        acmBooktitle setcopyright copyrightyear settopmatter printAffiliationsAndNotice pacs
        journal IEEEauthorblockN IEEEauthorblockA IEEEpubid editor received name aistatsauthor
        aistatsaddress cortext fntext tnotetext lhead rhead chead lfoot rfoot cfoot fancyhead
        tnoteref tnotemark thanksref corref fnref subjclass dedicatory history doi""",
        "om",
    ),
    **_each(
        """setlength addtolength setcounter addtocounter settowidth markboth counterwithin
        numberwithin counterwithout icmlauthor icmlaffiliation icmlcorrespondingauthor icmlsetsymbol
        addtocontents colorlet pdfbookmark inputminted rule nomenclature defcitealias""",
        "somm",
    ),
    **_each("addcontentsline definecolor crefname Crefname acmConference", "ommm"),
    **_each("includegraphics includesvg includepdf lstinputlisting verbatiminput", "soom"),
    **_each("footnotemark toprule midrule bottomrule addlinespace printglossary", "o"),
    **_each("pagebreak nopagebreak printglossaries printacronyms", "o"),
    "newcounter": "omo",
    "usefont": "mmmm",
    "epigraph": "pm",
    **_each("makebox framebox", "roop"),
    **_each("hyperlink hypertarget foreignlanguage adjustbox rotatebox bibinfo", "omp"),
    **_each("bibfield", "omp"),
    **_each("hyperref added highlight", "op"),
    **_each("texorpdfstring replaced", "opm"),
    "deleted": "om",
    "parbox": "ooomp",
    "raisebox": "moop",
    "scalebox": "mop",
    "resizebox": "smmp",
    "multicolumn": "mmp",
    "multirow": "omomop",
    "cmidrule": "orm",
    "lettrine": "opp",
    **_each("IEEEPARstart PARstart", "pp"),
    "newcolumntype": "mom",
}
SYMBOLS = {
    **{character: character for character in "%$&#_{}"},
    **_each(", ; : quad qquad space enspace thinspace hfill newline linebreak and And AND", " "),
    **_each("newblock vskip hskip smallskip medskip bigskip vfill nobreakspace sep", " "),
    **{"titlebreak": " ", "S": "§", "P": "¶", "pounds": "£", "dag": "†", "ddag": "‡"},
    **{"textless": "<", "textgreater": ">", "textbar": "|", "textquotesingle": "'"},
    **{" ": " ", "\n": " ", "\t": " ", "onedot": ". ", "slash": "/", "kern": "", "LaTeX": "LaTeX"},
    **{"TeX": "TeX", "BibTeX": "BibTeX", "textbackslash": "", "checkmark": "✓", "textdegree": "°"},
    **{"dots": "...", "ldots": "...", "textasciitilde": "∼", "texttildelow": "∼", "euro": "€"},
    # CVPR's style defines these, and a lone file may come without it.
    **{"eg": "e.g. ", "ie": "i.e. ", "etal": "et al. ", "etc": "etc. ", "wrt": "w.r.t. "},
}
ACCENTS = {
    command: unicodedata.lookup(f"COMBINING {name}")
    for command, name in {
        **{"'": "ACUTE ACCENT", "`": "GRAVE ACCENT", "^": "CIRCUMFLEX ACCENT", '"': "DIAERESIS"},
        **{"~": "TILDE", "=": "MACRON", ".": "DOT ABOVE", "c": "CEDILLA", "v": "CARON"},
        **{"u": "BREVE", "r": "RING ABOVE", "H": "DOUBLE ACUTE ACCENT", "k": "OGONEK"},
    }.items()
}
# Commands of some classes and packages, as definitions in terms of the usual ones.
PRELUDE = r"""
\def\floatconts#1#2#3{#3#2\label{#1}}
\def\figureref#1{\cref{#1}}\let\tableref\figureref\let\sectionref\figureref
\let\equationref\figureref\let\algorithmref\figureref\let\appendixref\figureref
\let\theoremref\figureref\let\lemmaref\figureref
\def\acks#1{\section*{Acknowledgments}#1}\def\bmhead#1{\section*{#1}}
\def\nicefrac#1#2{#1/#2}\let\sfrac\nicefrac
\def\InputIfFileExists#1#2#3{\IfFileExists{#1}{#2\input{#1}}{#3}}
\NewDocumentCommand\captionbox{omoom}{#5\caption{#2}}
"""
BYLINE = ("author", "affiliation", "affil", "address", "institute", "email", "name")
DEFINES_TERM = _each("newacronym newabbreviation", "ommm") | _each("acro acrodef newacro", "omom")
HEADINGS = {"chapter": 0, "section": 1, "subsection": 2, "subsubsection": 3}

FLOATS = {
    **_each("figure wrapfigure sidewaysfigure teaserfigure SCfigure marginfigure", "figure"),
    **_each("table wraptable sidewaystable SCtable margintable longtable deluxetable", "table"),
    **_each("xltabular longtblr talltblr planotable", "table"),
    **_each("algorithm algorithm2e", "algorithm"),
    **_each("subfigure subtable listing", ""),  # their captions have no number of these kinds
}
TABULARS = "tabular tabularx tabulary tabu tblr NiceTabular tablenotes algorithmic".split()  # noqa: SIM905
# Displays with their arguments: those that have one number, and those that have one for each row.
EQUATIONS = _each("equation multline dmath displaymath subnumcases", "")
ALIGNED_EQUATIONS = _each("align flalign gather eqnarray", "") | {"empheq": "om"}
ALIGNED_EQUATIONS |= _each("alignat xalignat IEEEeqnarray", "m") | {"numcases": ""}
# Code and drawings, which are passed over without being expanded, and what is not the paper's text.
UNREAD = """verbatim Verbatim BVerbatim lstlisting minted alltt comment filecontents tikzpicture
    pgfpicture picture pspicture tikzcd forest CCSXML keyword keywords IEEEkeywords icmlauthorlist
    graphicalabstract highlights IEEEbiography""".split()  # noqa: SIM905
ENVIRONMENT_SIGNATURES = {
    **_each("minipage subfigure subtable varwidth", "ooom"),
    **_each("wrapfigure wraptable", "omom"),
    **_each("tabular longtable tblr NiceTabular multicols spacing adjustbox thebibliography", "om"),
    **_each("tabularx tabulary tabular* xltabular adjustwidth list", "mom"),
}
BOXES = ("tcolorbox", "mdframed", "shaded", "tcolorbox*")  # whose ground may be dark
THEOREMS = {
    name: name.capitalize()
    for name in ("theorem", "lemma", "proposition", "corollary", "definition", "remark", "example")
}

# The commands of the siunitx package, and the units that they take.
QUANTITIES = _each("si unit num numprint ang", "om") | _each("SI qty", "omom")
QUANTITIES |= _each("SIrange qtyrange", "ommom") | {"numrange": "omm"}
UNITS = {
    **{"nano": "n", "micro": "μ", "milli": "m", "centi": "c", "kilo": "k", "mega": "M"},
    **{"pico": "p", "giga": "G", "tera": "T", "per": "/", "squared": "2", "cubed": "3"},
    **{"percent": "%", "meter": "m", "metre": "m", "second": "s", "minute": "min", "hour": "h"},
    **{"gram": "g", "kilogram": "kg", "liter": "L", "litre": "L", "hertz": "Hz", "kelvin": "K"},
    **{"celsius": "°C", "degreeCelsius": "°C", "degree": "°", "watt": "W", "joule": "J"},
    **{"volt": "V", "ampere": "A", "ohm": "Ω", "newton": "N", "pascal": "Pa", "mole": "mol"},
    **{"byte": "B", "decibel": "dB", "electronvolt": "eV", "radian": "rad", "um": "μm"},
}
