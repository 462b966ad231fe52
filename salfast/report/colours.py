"""The reports' colours."""

BLUE, ORANGE, GREY = "#1f6bb0", "#e0701a", "#c9cfd6"
PALETTE = (
    *("#1f6bb0", "#e0701a", "#3a9a5c", "#c23b4b", "#8461b8", "#8a5a3c"),
    *("#e58cc0", "#e3c12e", "#35b6c4", "#9bc9f0", "#a5d17a", "#3b4654"),
)
