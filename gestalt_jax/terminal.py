"""Makes a paper's text safe to print."""


def printable(text: str) -> str:
    """Without control characters, through which a text could send commands to the terminal."""
    return "".join(filter(str.isprintable, text))
