description: >-
  Short questions, each with a reference and an answer to judge, for trying judgekit out. The slice
  `topic` is the subject; `kind` is how the answer relates to the reference. Where the reference
  does not hold the answer, the label is insufficient. A language model wrote the items and their
  labels, so a result on this set shows agreement with that model, not with people.
rubric: answer-correctness
labelled_by: model
source: Written for judgekit; model-labelled.
licence: MIT
