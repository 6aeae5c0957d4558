description: >-
  1,490 answers of twelve systems to 301 Natural Questions, labelled pass or fail. The third rater
  mostly settles disagreements between the first two. Two recorded judges, with their replies.
rubric: answer-correctness
labelled_by: human
source: https://github.com/ehsk/OpenQA-eval
licence: MIT; the questions and references, from Natural Questions, are CC BY-SA 3.0
credit: >-
  Labelled by the authors of Kamalloo et al., "Evaluating Open-Domain Question Answering in the
  Era of Large Language Models", ACL 2023.
download:
  url: https://raw.githubusercontent.com/ehsk/OpenQA-eval/8b9317d0f0c92b52e1c71c0168dff74b5f76a5f4/data
  files:
    NQ301_gpt-4.tsv: 90ac9b7d868726908802d42d8f846b2f61e8bda557c352d8188a8965d9437ac6
    NQ301_human.tsv: 45ea9fa6106eb3a094efef41de12ce5b0bc88522cf310bcdf99277d4d297890e
    NQ301_text-davinci-003.tsv: becc5e8a146f3c8f646c4b31a05cab4436bdf31fb1f86367e61ebeeef79a27e3
    model_outputs/NQ301_text-davinci-003_zeroshot.jsonl: cc24fab0f974916a691d0b169de259363d469d0330e4735af2efa905e97481c4
