description: >-
  Short questions, each with an answer, a refusal or a reply that is beside the point. The task is easy
  enough for a small local model. A model wrote the items and the labels, so it is only for trying
  the tool. `releases/` has two versions of a made-up assistant's replies to other questions.
rubric: answers-the-question
labelled_by: model
licence: MIT
