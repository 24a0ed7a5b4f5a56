"""The encoding of a text file."""

from pathlib import Path

UTF_8 = ("ascii", "utf-8", "utf-8-sig")
_CANDIDATES = (*UTF_8, "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_BLOCK_BYTES = 2**20


def encoding_of(path: Path) -> str | None:
    """Return a Unicode encoding or cp1252, or None if the file is not text."""
    with path.open("rb") as file:
        # A large export may have its first accent anywhere, and ASCII says nothing.
        blocks = iter(lambda: file.read(_BLOCK_BYTES), b"")
        sample = next((block for block in blocks if not block.isascii() or 0 in block), b"")
        sample += file.readline(_BLOCK_BYTES)
    if not sample:
        return "ascii"
    import chardet

    found = chardet.detect(
        sample, include_encodings=_CANDIDATES, max_bytes=2 * _BLOCK_BYTES, compat_names=False
    )
    return found["encoding"]
