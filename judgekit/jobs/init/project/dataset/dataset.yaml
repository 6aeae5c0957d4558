description: Twelve made-up support answers. Replace them with your own.
rubric: ../rubric.yaml
labelled_by: model # change this to human once people have labelled your items
sampling: random
