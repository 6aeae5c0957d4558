"""An id for an output itself. Two releases give one item's id to different texts."""

from hashlib import sha256

OUTPUT_ID = "judgekit-[0-9a-f]{16}"


def output_id(digest: str) -> str:
    """From an item's `text_digest`. It tells a rater nothing of the release or the system."""
    return f"judgekit-{sha256(digest.encode()).hexdigest()[:16]}"
