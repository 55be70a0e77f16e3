"""Whatever file a user brings, as papers: PDFs, authors' own documents, and tables.

A format's reader makes a `Document` of a file: its parts, and where each is. A table's reader makes
a `Row` of each paper. `sources` hands on both as a `Reading`, which is the `Paper` with what was
noticed about it, or as an `Unreadable`.
"""
