"""Formatting of sizes, durations, counts and untrusted text."""


def size(number: float) -> str:
    units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]
    while abs(number) >= 1023.5 and len(units) > 1:
        number, units = number / 1024, units[1:]
    return f"{number:.{0 if units[0] == 'B' or abs(number) >= 100 else 1}f} {units[0]}"


def duration(seconds: float) -> str:
    """Return `H:MM:SS`."""
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def escape(text: str) -> str:
    """Escape control characters, so that a name cannot send escape sequences to a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def escape_lines(text: str) -> str:
    """Escape control characters other than newlines."""
    return "\n".join(map(escape, text.split("\n")))
