name: support-answers
mode: single # or pairwise, for items with output_a and output_b
show: [input, reference, output] # the judge sees nothing else

criteria:
  - name: correct
    question: Does the output answer the question in a way that agrees with the reference?
    scale: binary # or [bug, question, praise], or {1: useless, 2: usable, 3: excellent}

# A judge passes when its interval bounds, not just its point estimates, clear these.
gate:
  min: {kappa: 0.6}
  max: {unanswered_rate: 0.1}
