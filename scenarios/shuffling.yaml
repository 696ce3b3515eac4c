# A trusted shuffler hides each message among all the others, so clients may add far less noise
# for the same guarantee. Every method here is private at the same ε.
name: Doctor visits, with and without a shuffler

domain:
  visits: {min: 0, max: 31, clip: true}

population:
  dataset: rand-hie

task:
  kind: estimate
  workload: {prefix: visits}

methods: [auto, shuffled, shuffled-grr]
epsilon: [0.1, 0.5]
delta: 1e-8
clients: [1e4, 1e6, 1e8]
trials: 30
seed: 1
