# The labels are coin flips, so nothing beats 50%. An analyst picks features with the holdout's
# help, and the plain holdout then reports 63%. Through Thresholdout, it reports the truth.
name: The reusable holdout

task:
  kind: adaptive
  experiment: reusable-holdout
  attributes: 10_000
  informative: 0            # 20 gives the labels a real signal
  features: [10, 20, 50, 100, 150, 200, 250, 300, 400, 500]

methods: [naive, thresholdout]
clients: 10_000             # in each of the training set, the holdout and the fresh sample
trials: 100
seed: 1
