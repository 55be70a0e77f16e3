"""A chair's files are read as they come, and no row is lost on the way."""

import csv
import datetime
import gzip
import io
import json
import random
import tracemalloc
import zipfile

import openpyxl
import pytest

from gestalt_jax import Paper, UserError, open_run, read
from gestalt_jax.errors import Unreadable
from gestalt_jax.reading import sources, tables
from gestalt_jax.reading.tables import records
from tests import exports, pdfs
from tests.helpers import read_csv, sample_rows

PAPERS = [
    {
        "id": "17",
        "title": "Ångström, “quoted”",
        "abstract": "If a < b & c.\nThen.",
        "accepted": True,
    },
    {"id": "18", "title": "Second", "abstract": "We prove it; and then again.", "accepted": False},
    {"id": "20", "title": "Third", "abstract": "This one has been withdrawn.", "accepted": None},
]


def found_in(path, **layout):
    return [
        each for block in sources.unopened([path], tables.TableLayout(**layout)) for each in block
    ]


def notes_on(path, layout=tables.PLAIN):
    return list(map(str, tables.survey(path, layout).notes))


def written(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize("export", exports.ALL)
def test_every_export_holds_the_same_papers(tmp_path, export):
    path = export(tmp_path, PAPERS)
    assert [row.paper for row in tables.read(path)] == [Paper(**each) for each in PAPERS]
    assert [each.paper.title for each in found_in(path)] == [each["title"] for each in PAPERS]


@pytest.mark.parametrize("export", exports.ALL[:2] + exports.ALL[4:5] + exports.ALL[-1:])
def test_half_an_export_is_refused_whole(tmp_path, export):
    path = export(tmp_path, PAPERS)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    (refused,) = found_in(path)
    assert path.name in refused.reason


@pytest.mark.parametrize(
    "header",
    [
        "EID,Title,Abstract,Cited by",
        'PMID,Article Title,Abstract,"Times Cited, All Databases"',
        "id,Document Title,Abstract Note,Article Citation Count",
    ],
)
def test_literature_databases_and_their_fractional_counts(tmp_path, header):
    (row,) = tables.read(written(tmp_path, "t.csv", f"{header}\nx,T,A,2.5\n"))
    assert row.paper == Paper("x", "T", "A", citations=2.5)


def test_columns_are_named_reported_and_missed(tmp_path, gestalt, refusal, capsys):
    table = written(
        tmp_path, "t.csv", "Paper ID,Heading,Abstract,Notes\n7,A title,We prove it.,x\n"
    )
    plain, named = (notes_on(table, tables.TableLayout(c)) for c in ({}, {"title": "heading"}))
    assert "read: Paper ID as id, Abstract. Ignored: Heading, Notes." in plain[0]
    assert "has no title column" in plain[1]
    assert named == [
        "t.csv: 1 row. Columns read: Paper ID as id, Heading as title, Abstract. Ignored: Notes."
    ]
    out = tmp_path / "read.jsonl"
    gestalt("read", table, f"--out={out}", "--column", "title=Heading")
    assert json.loads(out.read_text())["title"] == "A title"
    assert "did you mean 'Heading'" in refusal(
        "read", table, f"--out={out}", "--column=title=Hading"
    )


def test_papers_without_a_decision_are_counted_and_still_scored(tmp_path, gestalt):
    statuses = ["Withdrawn", "Desk Reject", "Awaiting Decision", "Withdrawn"]
    rows = [["Nr", "Paper Title", "Abstract", "Outcome", "Split"]]
    for number, row in enumerate(sample_rows()):
        said = statuses[number] if number < 4 else "Accept" if row["accepted"] else "Reject"
        rows.append([number, row["title"], row["abstract"], said, row["split"]])
    table, run = exports.write_csv(tmp_path / "t.csv", rows), tmp_path / "run"
    columns = ["--config.data.columns.id=Nr", "--config.data.columns.accepted=outcome"]
    printed = gestalt(
        "--config=tfidf:accept", f"--config.data.path={table}", *columns, f"--workdir={run}"
    )
    assert "Without a label: 1 desk-rejected, 1 undecided, 2 withdrawn." in printed
    assert open_run(run).dataset["left_out"] == {"no label": ["0", "1", "2", "3"]}
    gestalt("score", run, table, f"--out={tmp_path / 's.csv'}")  # with the run's names for columns
    scored = [row["id"] for row in read_csv(tmp_path / "s.csv") if row["score"]]
    assert scored == list(map(str, range(60)))


def test_an_unreadable_pdf_keeps_its_path_and_its_label(tmp_path, gestalt):
    scan, _ = pdfs.draw(tmp_path / "scan.pdf", pdfs.black), pdfs.sample(tmp_path / "good.pdf")
    table = written(tmp_path, "t.csv", "pdf,accepted\nscan.pdf,yes\ngood.pdf,no\n")
    gestalt("read", table, f"--out={tmp_path / 'read.jsonl'}")
    first, _ = tables.read(tmp_path / "read.jsonl")
    assert first.paper == Paper("scan.pdf", pdf=str(scan), accepted=True)


def test_a_folder_of_pdfs_stands_in_for_a_column(tmp_path):
    names = ["017.pdf", "conf-paper18.PDF", "20/Submission/draft.pdf", "20/Supplementary/17.pdf"]
    paths = [pdfs.sample(tmp_path / "in" / name) for name in names]
    table = exports.cmt_tabs(tmp_path, [*PAPERS, PAPERS[0] | {"id": "21"}])
    layout = tables.TableLayout(pdfs=str(tmp_path / "in"))
    assert [row.paper.pdf for row in tables.read(table, layout=layout)] == [
        *map(str, paths[:3]),
        "",
    ]
    lacking, spare = notes_on(table, layout)[1:]
    assert lacking.endswith(": 21.")
    assert spare == "1 PDFs there belong to no row: 17.pdf."
    paths[2].unlink()  # its supplement does not stand in for it
    assert not list(tables.read(table, layout=layout))[2].paper.pdf


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16"])
def test_another_encoding_is_refused_with_its_line_until_it_is_named(tmp_path, encoding):
    rows = [["id", "title"], *([n, "Plain " * 30] for n in range(300)), ["last", "Gödel"]]
    table = exports.write_csv(tmp_path / "t.csv", rows, encoding)
    (refused,) = found_in(table)
    assert f"line {302 if encoding == 'windows-1252' else 1}: this is not UTF-8" in refused.reason
    assert "CSV UTF-8" in refused.reason
    assert "--encoding" in refused.reason
    assert found_in(table, encoding=encoding)[300].paper.title == "Gödel"


def test_a_stray_quote_costs_only_its_row(tmp_path):
    text = 'id,title,abstract\na,A,One.\nb,"B,Two.\nc,C,Three.\nd,D,"Four,\nlines."\ne,E,Five.\n'
    found = found_in(written(tmp_path, "t.csv", text))
    assert "line 3: a quotation mark" in found.pop(1).reason
    assert [each.paper.id for each in found] == list("acde")


def test_a_cell_that_looks_like_a_header_is_not_taken_for_it(tmp_path):
    text = "id,title,abstract\na,A,One.\nb,B,header;title;abstract\nc,C,Three.\n"
    assert [each.paper.id for each in found_in(written(tmp_path, "t.csv", text))] == list("abc")


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (
            "<jats:title>Abstract</jats:title><jats:p>CO<jats:sub>2</jats:sub> rose.</jats:p>",
            "CO2 rose.",
        ),
        ("<p>One &amp; two.</p><p>If a < b.</p>", "One & two. If a < b."),
        ("If a <b and c> d.", "If a <b and c> d."),
        ("[No abstract available]", ""),
        ("a<b and c>d, <b>so</b>.", "a<b and c>d, so."),
        ("NaN", ""),
    ],
)
def test_markup_and_placeholders_are_not_text(tmp_path, cell, text):
    (row,) = tables.read(
        exports.write_csv(tmp_path / "t.csv", [["title", "abstract"], ["T", cell]])
    )
    assert row.paper.abstract == text


def test_a_repeated_key_costs_its_row(tmp_path):
    text = '{"title": "A", "title": "B"}\n{"title": "C"}\n'
    first, second = found_in(written(tmp_path, "t.jsonl", text))
    assert "'title' appears twice" in first.reason
    assert second.paper.title == "C"


def test_an_endless_row_is_refused_without_being_held(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MAX_ROW", 10_000)
    content = b"id,title,abstract\na,T," + b"we prove " * 1_000_000 + b"\nb,U,Short.\n"
    table = written(tmp_path, "t.csv.gz", gzip.compress(content, 1))
    tracemalloc.start()
    long, short = found_in(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "line 2: the row is over" in long.reason
    assert short.paper.id == "b"
    assert peak < len(content) / 10


def test_one_row_out_for_each_row_in_or_the_file_is_refused(tmp_path):
    pieces = ["we", "prove", "it", ", ", "; ", "\t", '"', "\n", "é", "5", "title", " ", " "]
    read_despite_damage = 0
    for seed in range(300):
        rng = random.Random(seed)
        ids = [f"p{number}" for number in range(rng.randint(1, 12))]
        texts = [["A " + "".join(rng.choices(pieces, k=6)) for _ in "12"] for _ in ids]
        name, separator = rng.choice(
            [("t.csv", ","), ("t.csv", ";"), ("t.tsv", "\t"), ("t.jsonl", "")]
        )

        def line(cells, separator=separator):
            if not separator:
                return json.dumps(dict(zip(("id", "title", "abstract"), cells, strict=True))) + "\n"
            stream = io.StringIO()
            csv.writer(stream, delimiter=separator).writerow(cells)
            return stream.getvalue()

        lines = [line([each, *text]).encode() for each, text in zip(ids, texts, strict=True)]
        damaged = rng.sample(range(len(ids)), min(len(ids), rng.randint(0, 2)))
        for index in damaged:
            at = rng.randrange(len(ids[index]) + 1, len(lines[index]) - 2)
            stray = rng.choice([b'"', b'"', b'"', b"\xf6", separator.encode()])
            lines[index] = lines[index][:at] + stray + lines[index][at:]
        header = line(["id", "title", "abstract"]).encode() if separator else b""
        found = found_in(written(tmp_path, name, header + b"".join(lines)))
        if isinstance(found[0], Unreadable) and found[0].whole_table:
            assert damaged or "look like rows" in found[0].reason, seed
            assert len(found) == 1, seed
            assert "line" in found[0].reason, seed
            continue
        assert len(found) == len(ids), seed
        read_despite_damage += bool(damaged)
        for index in set(range(len(ids))) - set(damaged):
            paper = found[index].paper
            assert [paper.id, paper.title, paper.abstract] == [
                ids[index],
                *map(str.strip, texts[index]),
            ], seed
    assert read_despite_damage > 50  # or refusing every file would pass


def test_a_refused_table_fails_the_command_and_the_others_are_scored(tmp_path, refusal):
    good, bad = exports.start(tmp_path, PAPERS), written(tmp_path, "bad.csv", b"title\nG\xf6del\n")
    out = tmp_path / "s.csv"
    assert "no row of" in refusal("score", "builtin:iclr", good, bad, f"--out={out}")
    assert [bool(row["score"]) for row in read_csv(out)] == [True, True, True, False]


def test_an_unknown_field_or_encoding_is_named(tmp_path):
    with pytest.raises(UserError, match="no field 'heading'"):
        tables.TableLayout({"heading": "x"})
    assert "is no encoding" in found_in(exports.start(tmp_path, PAPERS), encoding="nope")[0].reason


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('id,title,abstract\n1,A,"One.\n2,B,Two.\nmore\n3,C,Of 12"\n4,D,Four.', "look like rows"),
        ('id,title,abstract\nICML 1,A,"One.\nICML 2,B,Of 12"\nICML 3,C,Three.', "look like rows"),
        ('title,abstract,track\nA,"One.,x\nB,Two.,y\nC,Of 12",y\nD,Four.,x', "look like rows"),
        ("1,A,One.\nid,title,abstract\n2,B,Two.", "line 1 of t.csv: it stands above the header"),
        ("id,title,abstract,\n1,Hello, world,One.", "past the last named column"),
        ("id,title,abstract\n1,A,One.\nid,abstract,title\n2,Two.,B", "line 3: a second header"),
        ("id,title,abstract\n1,A,One.\n1,B,Two.", "several rows have the id 1"),
    ],
)
def test_a_valid_file_that_may_hide_or_shift_a_row_is_not_read_in_silence(tmp_path, text, said):
    try:
        notes = " ".join(notes_on(written(tmp_path, "t.csv", text)))
    except UserError as refusal:
        notes = str(refusal)
    assert said in notes


def test_a_sheet_of_reviews_is_not_taken_for_more_papers(tmp_path):
    book = openpyxl.load_workbook(path := exports.cmt_xlsx(tmp_path, PAPERS))
    reviews = book.create_sheet("Reviews")
    for row in (["Paper ID", "Paper Title", "Summary"], [18, "Second", "Fine."]):
        reviews.append(row)
    book.save(path)
    assert len(found_in(path)) == 3
    assert "'Reviews' of Papers.xlsx: its papers are on" in notes_on(path)[1]


def test_a_workbooks_styles_are_not_read(tmp_path):
    with zipfile.ZipFile(exports.cmt_xlsx(tmp_path, PAPERS)) as plain:
        members = {name: plain.read(name) for name in plain.namelist()}
    members["xl/styles.xml"] = members["xl/styles.xml"].replace(b"<fill>", b"<fill/><fill>")
    with zipfile.ZipFile(tmp_path / "odd.xlsx", "w") as odd:
        for name, content in members.items():
            odd.writestr(name, content)
    assert [each.paper.title for each in found_in(tmp_path / "odd.xlsx")] == [
        each["title"] for each in PAPERS
    ]


def test_a_stray_cell_far_out_is_refused_before_memory_is_spent(tmp_path):
    book = openpyxl.load_workbook(path := exports.cmt_xlsx(tmp_path, PAPERS))
    book.active["XFD1000000"] = "stray"
    book.save(path)
    with pytest.raises(UserError, match="as far as column XFD and row 1,000,000"):
        list(tables.read(path))


def test_read_keeps_a_tables_own_cells(tmp_path, gestalt):
    row = '{"title": "T", "Pages": "11-22", "citations": 1.125, "Verdict": "Accept"}'
    out = tmp_path / "read.jsonl"
    gestalt("read", written(tmp_path, "t.jsonl", row), f"--out={out}", "--column=accepted=Verdict")
    (again,) = tables.read(out)
    assert (again.paper.citations, again.paper.accepted) == (1.125, True)
    assert again.cells["pages (input)"] == "11-22"


@pytest.mark.parametrize("title", ["Title, Abstract, and Body: A Study", "A Study"])
def test_a_paper_in_a_text_file_is_not_taken_for_a_table(tmp_path, title):
    text = f"{title}\n\nAbstract\t{'We count the herons. ' * 9}\n\n1 Introduction\n\nBirds."
    (found,) = read(written(tmp_path, "p.txt", text))
    assert found.paper.title == title


def test_read_writes_a_workbooks_durations_as_text(tmp_path, gestalt):
    book = openpyxl.Workbook()
    book.active.append(["title", "abstract", "talk"])
    book.active.append(["A title", "We prove it.", datetime.timedelta(minutes=90)])
    book.save(tmp_path / "t.xlsx")
    gestalt("read", tmp_path / "t.xlsx", f"--out={tmp_path / 'out.jsonl'}")
    assert json.loads((tmp_path / "out.jsonl").read_text())["talk"] == "1:30:00"
