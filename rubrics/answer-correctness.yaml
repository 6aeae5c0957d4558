name: answer-correctness
description: Whether an answer is correct, given a reference answer.
mode: single
show: [input, reference, output]
instructions: >-
  Compare meaning, not wording. The reference may list several acceptable answers, and matching
  one is enough. Extra detail is fine unless it contradicts the reference. An output that
  declines to answer, or hedges between answers, does not agree.
criteria:
  - name: correct
    question: Does the output agree with the reference answer?
    scale: binary
gate:
  min: {kappa: 0.6}
  max: {unanswered_rate: 0.1}
