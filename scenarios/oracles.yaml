# A learner that only asks statistical queries runs unchanged under every trust model.
# `ldpsim plan` gives the records that each oracle's guarantee needs.
name: One learner on every oracle

task:
  kind: adaptive
  experiment: oracles
  size: 4096
  alpha: 0.1

methods: [empirical, splitting, noise, multiplicative-weights, validation, thresholdout, local]
epsilon: 1
clients: [3000, 10_000, 30_000, 100_000]
trials: 30
seed: 1
