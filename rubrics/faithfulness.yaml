name: faithfulness
description: Whether an output keeps to the context that it was given, as in retrieval.
mode: single
show: [input, context, output]
optional: [input]
instructions: >-
  Use the context alone. A claim that the context contradicts or does not mention is unsupported,
  even if you know it to be true. Paraphrase and plain inference are supported. An output that
  only says the context holds no answer makes no claim.
criteria:
  - name: faithful
    question: Is every claim in the output supported by the context?
    scale: binary
gate:
  min: {kappa: 0.6}
  max: {unanswered_rate: 0.1}
