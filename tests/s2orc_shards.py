"""Writes the same papers as either release of S2ORC."""

import gzip
import json


def write_shards(folder, rows, count=2):
    folder.mkdir(parents=True)
    for index in range(count):
        lines = "".join(json.dumps(row) + "\n" for row in rows[index::count])
        (folder / f"{folder.name}_{index}.jsonl.gz").write_bytes(gzip.compress(lines.encode()))


def release_2020(folder, papers):
    metadata = [
        {
            "paper_id": str(p["id"]),
            "title": p["title"],
            "abstract": None,
            "year": p["year"],
            "mag_field_of_study": p["fields"],
            "inbound_citations": list(map(str, p["cited_by"])),
        }
        for p in papers
    ]
    parses = [
        {
            "paper_id": str(p["id"]),
            "abstract": [{"section": "Abstract", "text": "We study."}],
            "body_text": [{"section": "Intro", "text": t, "cite_spans": []} for t in p["body"]],
        }
        for p in papers
        if p["body"] is not None
    ]
    write_shards(folder / "metadata", metadata)
    write_shards(folder / "pdf_parses", parses)
    return folder


def annotated(paragraphs):
    text, spans = "Intro", []
    for paragraph in paragraphs:
        spans.append({"start": len(text) + 1, "end": str(len(text) + 1 + len(paragraph))})
        text += f"\n{paragraph}"
    annotations = {
        "title": None,
        "sectionheader": json.dumps([{"start": 0, "end": 5}]),
        "paragraph": json.dumps(spans) if spans else None,
    }
    return {"text": text, "annotations": annotations}


def release_current(folder, papers):
    tables = {
        "papers": [
            {
                "corpusid": p["id"],
                "title": p["title"],
                "year": p["year"],
                "s2fieldsofstudy": p["fields"] and [{"category": name} for name in p["fields"]],
            }
            for p in papers
        ],
        "citations": [
            {"citedcorpusid": str(p["id"]), "citingcorpusid": str(citing)}
            for p in papers
            for citing in p["cited_by"]
        ]
        + [{"citedcorpusid": None, "citingcorpusid": "1"}],
        "abstracts": [{"corpusid": p["id"], "abstract": "We study."} for p in papers],
        "s2orc": [
            {"corpusid": p["id"], "content": annotated(p["body"])}
            for p in papers
            if p["body"] is not None
        ],
    }
    for name, rows in tables.items():
        write_shards(folder / name, rows)
    return folder


def release_v2(folder, papers):
    """As saved from signed links: in one folder, under names that do not say what they hold."""
    shards = sorted(release_current(folder, papers).rglob("*.gz"))
    for number, shard in enumerate(shards):
        text = gzip.decompress(shard.read_bytes()).decode()
        text = text.replace('"content"', '"body"').replace("sectionheader", "section_header")
        name = f"20250101_000000_{number:05}_abcde" + (".gz?Expires=1" if number % 2 else "")
        (folder / name).write_bytes(gzip.compress(text.encode()))
        shard.unlink()
    return folder
