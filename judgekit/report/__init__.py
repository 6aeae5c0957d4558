"""Results in; terminal text, HTML and Markdown out. Computes no statistic."""
