"""How well a judge agrees with the raters, and the raters with one another."""
