blend: true
data: cohort.csv
folds: 3
models:
  ann:
    epochs: 3
    layers:
    - '4'
    - '8'
  cnn:
    batch_size: 8
    epochs: 400
    layers: '3'
    learning_rate: 0.01
  extra_trees:
    trees: 3
  logistic:
    c: 1
target: outcome
validation: holdout
