# The distributions that prove the lower bound, run against the protocols that give the upper one.
name: The hard family for thresholds

domain:
  x: {min: 0, max: 31}

task:
  kind: refute                 # `learn` has its own hard family
  concepts: {thresholds: x}
  labels: hard                 # each trial draws a pair, and its two sides take turns
  theta: 0.45
  alpha: 0.05

methods: [auto, gamma2, grr]
epsilon: 1
clients: [1e3, 3e3, 1e4, 3e4, 1e5, 3e5, 1e6]
trials: 200
seed: 1
