# What does trusting nobody cost? The same questions at the same ε, answered with no trust, with a
# trusted shuffler, and with a trusted curator who sees every record.
name: Doctor visits under three kinds of trust

domain:
  visits: {min: 0, max: 63, clip: true}

population:
  dataset: rand-hie   # 20,190 records of the RAND Health Insurance Experiment

task:
  kind: estimate
  workload: {prefix: visits}

methods: [auto, shuffled, central-factorization, central-optimised]
epsilon: 1
delta: 1e-6   # spent by shuffled and central-factorization; the other two are pure
clients: [1e3, 1e4, 1e5, 1e6]
trials: 50
seed: 1
