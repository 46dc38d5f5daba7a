# run.py makes this model, by fine-tuning GPT-2 on train.csv.
model: ../../build/judge/base

# A whole labelled file. The rows that the model gets right already are held, and the others are fixed.
fix:
  - file: reviewed.csv

# Scored only.
test:
  - file: held-out.csv

require:
  relapse: 10%
