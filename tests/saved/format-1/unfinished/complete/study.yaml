sheet: null
encoding: null
delimiter: null
header: null
decimal: null
day_first: null
columns: null
missing: []
target: outcome
positive: 'yes'
labels: {}
unlabelled: []
kinds: {}
drop: []
features: null
not_leaks: []
include: []
group: null
time: null
rows: null
subgroups: []
validation: holdout
site: null
date: null
test_size: 0.3
outer_folds: 5
folds: 3
preprocessing: robust
missing_care: {method: auto, max_column_missing: 0.5, max_row_missing: null, top: 30}
seed: 0
data: cohort.csv
test: null
preset: default
metric: log_loss
scheduler: halving
models:
  ann:
    layers: ['4', '8']
    activation: [relu]
    optimizer: [sgd]
    learning_rate: [0.1]
    momentum: [0.0]
    batch_size: [32]
    epochs: [3]
    loss: [cross_entropy]
    weight_decay: [0.0]
    patience: [null]
    dropout: [0.0]
    input_dropout: [0.0]
    sparsity: [0.0]
  cnn:
    layers: ['3']
    activation: [relu]
    optimizer: [sgd]
    learning_rate: [0.01]
    momentum: [0.0]
    batch_size: [8]
    epochs: [400]
    loss: [cross_entropy]
    weight_decay: [0.0]
    patience: [null]
    dropout: [0.0]
    input_dropout: [0.0]
    kernel_size: [3]
  extra_trees:
    trees: [3]
    max_features: [0.3]
    min_samples_leaf: [3]
  logistic:
    c: [1.0]
phases: []
always: {}
sample: null
blend: true
sensitivity: null
