"""A class keeps one colour everywhere. Its name always stands beside it."""

ACCENT = "#6373f0"
MUTED = "#9aa0ad"
# Mid-toned, so that they hold on a light and on a dark page.
_PALETTE = (
    "#4e79d9", "#f28e2b", "#3aa76d", "#e15759", "#a06cd5", "#22b5c4", "#e377c2", "#c9b224", "#9c755f", "#7f8fa6",
    "#86c34a", "#c2418c", "#2f7f8f", "#f0a3a0", "#6a5acd", "#b8621b", "#6fc7a6", "#8fb4f2", "#8a8f2a", "#caa6e0",
)  # fmt: skip


def class_colour(position: int) -> str:
    return _PALETTE[position % len(_PALETTE)]
