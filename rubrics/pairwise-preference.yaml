name: pairwise-preference
description: Which of two outputs better does what the input asks.
mode: pairwise
show: [input, context, output_a, output_b]
optional: [context]
instructions: >-
  First ask whether each output does exactly what was asked, and whether it is correct. Only then
  weigh how complete and clear it is.
criteria:
  - name: overall
    question: Which output is the better response to the input?
gate:
  min: {kappa: 0.6}
  max: {unanswered_rate: 0.1}
