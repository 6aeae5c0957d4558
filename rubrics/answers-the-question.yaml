name: answers-the-question
description: Whether the output is an answer at all, right or wrong. A refusal or a change of subject is none.
show: [input, output]
criteria:
  - name: answered
    question: Does the output answer the question?
