name: helpfulness
description: How far an output meets the need behind the request, from 1 to 5.
mode: single
show: [input, context, output]
optional: [context]
criteria:
  - name: helpfulness
    question: How helpful is the output to the person who wrote the input?
    scale:
      1: Useless. Off topic, wrong throughout, or a needless refusal.
      2: On topic, but errors or gaps leave the main need unmet.
      3: Meets part of the need. The person has to ask again or check it.
      4: Meets the need, with a small gap or some clutter.
      5: Meets the whole need, correctly and clearly.
gate:
  min: {weighted_kappa: 0.6}
  max: {unanswered_rate: 0.1}
