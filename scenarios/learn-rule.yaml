# Which simple rule best tells who sees a doctor more than twice a year?
name: A rule for frequent visits

domain:
  visits: {min: 2, max: 3, clip: true}   # a label has two values: up to 2, and 3 or more
  health: {values: [excellent, good, fair, poor]}
  limited: {values: [no, yes]}
  diseases: {edges: [0, 5, 10, 15, 20, 30, 60]}

population:
  dataset: rand-hie

task:
  kind: learn
  concepts: {rules: [health, limited, diseases]}
  label: visits
  positive: 3
  alpha: 0.02

methods: [auto, gamma2, grr]
epsilon: 1
clients: [1e3, 1e4, 1e5, 1e6, 1e7]
trials: 100
seed: 1
