"""Regular expressions that are tried only on text that could match them.

Python tries a pattern at every place in a text, which takes a hundred times as long as looking for
a fixed word. So each pattern comes with its clues: fixed words, of which every match holds one.
"""

import re


class Patterns:
    """Alternatives in any letter case, each as its clues, with | between them, and its pattern."""

    def __init__(self, *alternatives: tuple[str, str]) -> None:
        self.alternatives = [
            (clues.split("|"), re.compile(pattern, re.IGNORECASE))
            for clues, pattern in alternatives
        ]

    def occur_in(self, text: str) -> bool:
        # To `re`, the dotted and the dotless Turkish I are both an i.
        folded = text.replace("İ", "i").replace("ı", "i").casefold()
        for clues, pattern in self.alternatives:
            for clue in clues:
                if clue in folded:
                    if pattern.search(text):
                        return True
                    break
        return False
