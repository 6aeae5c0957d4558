name: summary-quality
description: Four qualities of a summary, each from 1 to 5. The input is the source text.
mode: single
show: [input, context, output]
optional: [context]
instructions: >-
  The output is a summary of the source text in the input (or in the context, if there is one).
  Rate each quality on its own: a fault in one does not lower another.
criteria:
  - name: coherence
    question: How well do the sentences of the output fit together?
    scale:
      1: Unrelated statements in no order.
      2: Hard to follow, with jumps or unclear references throughout.
      3: Can be followed, but reads like a list.
      4: Well ordered, with one rough step.
      5: Each sentence builds on the last.
  - name: consistency
    question: How well does the source text support the facts in the output?
    scale:
      1: Mostly invented or contradicted.
      2: A main point is invented or contradicted.
      3: The main points hold, but several details do not.
      4: One minor detail is unsupported.
      5: Every statement is supported.
  - name: fluency
    question: How well written is each sentence of the output?
    scale:
      1: Barely readable.
      2: Frequent errors or fragments get in the way.
      3: Noticeable errors, but the meaning is clear.
      4: A slip or an awkward phrase.
      5: Grammatical and natural throughout.
  - name: relevance
    question: How well does the output select what matters in the source text?
    scale:
      1: Misses the point.
      2: Mostly minor details.
      3: Some main points, with gaps or filler.
      4: The main points, with a small gap or a needless detail.
      5: All the main points and nothing else.
gate:
  min: {weighted_kappa: 0.6}
  max: {unanswered_rate: 0.1}
