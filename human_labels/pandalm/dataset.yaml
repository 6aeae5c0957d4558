description: >-
  999 pairs of answers from five models to 170 tasks, each labelled by three people, with ties.
  The authors removed pairs on which the raters diverged, so human agreement is unusually high.
  Two recorded judges.
rubric: pairwise-preference
labelled_by: human
source: https://github.com/WeOpenML/PandaLM
licence: Apache-2.0
credit: >-
  Labelled by the three raters of Wang et al., "PandaLM: An Automatic Evaluation Benchmark for
  LLM Instruction Tuning Optimization", ICLR 2024.
download:
  url: https://raw.githubusercontent.com/WeOpenML/PandaLM/3871806e72b4832f815ecafd24d3503c73403f48/data
  files:
    gpt-3.5-turbo-testset-v1.json: 4c00aa7b3eeae504050a037422ba6f5b0a2ee041680f47bb77b8a4b549b128e3
    pandalm-7b-testset-v1.json: 9a40b62a7bb2aa87ca77eb8bfcb51539b5a62f974ce91678d30e834d65ed0a7e
    testset-v1.json: cc154f9067c7382d7ea86f8f246511a5e1ac87e1fddd845c5938d789505b07a4
