"""A LaTeX project as a `Document`, without running TeX.

`project` finds and loads the files, `tokens` cuts them up, `macros` expands the author's
definitions, `typesetter` and `environments` write the result to an `output`, and `reader` adds the
bibliography.
"""
