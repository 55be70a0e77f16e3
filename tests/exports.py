"""The same papers as each submission system, and each format of table, would export them."""

import csv
import json
from xml.sax.saxutils import escape

import duckdb
import openpyxl

from tests.helpers import write_jsonl


def decision(paper, accepted, rejected, withdrawn):
    return {True: accepted, False: rejected, None: withdrawn}[paper["accepted"]]


def write_csv(path, rows, encoding="utf-8", **options):
    with path.open("w", newline="", encoding=encoding) as stream:
        csv.writer(stream, **options).writerows(rows)
    return path


def cmt_rows(papers):
    yield ["Paper ID", "Paper Title", "Abstract", "Authors", "Track Name", "Status"]
    for p in papers:
        status = decision(p, "Accept", "Reject", "Withdrawn")
        yield [p["id"], p["title"], p["abstract"], "", p.get("track", "Main"), status]


def cmt_xml(folder, papers):
    def row(cells):
        filled = (
            f'<Cell ss:Index="{at}"><Data ss:Type="String">{escape(cell)}</Data></Cell>'
            for at, cell in enumerate(cells, 1)
            if cell
        )
        return f"<Row>{''.join(filled)}</Row>"

    def sheet(name, part):
        rows = "".join(map(row, [["A conference"], [], *cmt_rows(part)]))
        return f'<Worksheet ss:Name="{name}"><Table>{rows}</Table></Worksheet>'

    space = "urn:schemas-microsoft-com:office:spreadsheet"
    sheets = sheet("One", papers[:1]) + sheet("Two", papers[1:])
    text = f'<?xml version="1.0"?><Workbook xmlns="{space}" xmlns:ss="{space}">{sheets}</Workbook>'
    (folder / "Papers.xls").write_text(text, encoding="utf-8")
    return folder / "Papers.xls"


def cmt_xlsx(folder, papers):
    book = openpyxl.Workbook()
    book.active.append(["Exported for the chairs"])
    sheet = book.create_sheet("Main")
    for cells in cmt_rows(papers):
        sheet.append([float(cells[0]) if cells[0].isdigit() else cells[0], *cells[1:]])
    book.save(folder / "Papers.xlsx")
    return folder / "Papers.xlsx"


def cmt_tabs(folder, papers):
    return write_csv(folder / "Papers.txt", cmt_rows(papers), delimiter="\t")


def easychair(folder, papers):
    rows = [["#", "title", "authors", "decision", "abstract", "deleted?"]]
    for p in papers:
        said, deleted = decision(p, "accept", "reject", ""), decision(p, "no", "no", "yes")
        rows.append([p["id"], p["title"], "", said, p["abstract"], deleted])
    return write_csv(folder / "submission.csv", rows)


def hotcrp(folder, papers):
    objects = [
        {"pid": int(p["id"]), "title": p["title"], "abstract": p["abstract"], "authors": [{}]}
        | {"decision": "Renamed", "status": decision(p, "accept", "reject", "withdrawn")}
        for p in papers
    ]
    (folder / "conf-data.json").write_text(json.dumps(objects, indent=1))
    return folder / "conf-data.json"


def openreview_csv(folder, papers):
    rows = [["number", "forum", "title", "abstract", "average rating", "decision"]]
    for p in papers:
        said = decision(p, "Accept (Oral)", "Reject", "No Decision")
        rows.append([p["id"], "forum", p["title"], p["abstract"], "undefined", said])
    return write_csv(folder / "status.csv", rows, "utf-8-sig")


def openreview_notes(folder, papers):
    def note(p):
        content = {part: {"value": p[part]} for part in ("title", "abstract")}
        said = {"decision": {"value": decision(p, "Accept (Poster)", "Reject", "")}}
        reply = {"id": f"d{p['id']}", "forum": p["id"], "content": said}
        replies = [reply | {"invitations": ["V/Submission1/-/Decision"]}]
        own = {"id": p["id"], "forum": p["id"], "invitations": ["V/-/Submission"]}
        return own | {
            "content": content,
            "details": {"replies": replies * bool(said["decision"]["value"])},
        }

    (folder / "notes.json").write_text(json.dumps({"notes": list(map(note, papers))}))
    return folder / "notes.json"


def start(folder, papers):
    rows = [["Submission ID", "Title", "Summary", "Acceptance Status"]]
    for p in papers:
        rows.append([p["id"], p["title"], p["abstract"], decision(p, "Accept-Long", "Reject", "")])
    return write_csv(folder / "start.csv", rows)


def parquet(folder, papers):
    source = write_jsonl(folder / "source.jsonl", papers)
    duckdb.read_json(str(source)).write_parquet(str(folder / "papers [1].parquet"))
    return folder / "papers [1].parquet"


ALL = (
    *(cmt_xml, cmt_xlsx, cmt_tabs, easychair, hotcrp),
    *(openreview_csv, openreview_notes, start, parquet),
)
