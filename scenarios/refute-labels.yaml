# Does any one attribute tell who often sees a doctor, or might the labels be coin flips?
name: Real and random labels

domain:
  limited: {values: [no, yes]}
  health: {values: [excellent, good, fair, poor]}
  visits: {min: 2, max: 3, clip: true}   # up to 2, and 3 or more
  diseases: {min: 0, max: 60, bins: 12}

population:
  dataset: rand-hie

task:
  kind: refute
  concepts: {stumps: all}
  label: visits
  positive: 3
  labels: [real, random]
  theta: 0.36   # a stump fits if it errs on at most 36% of people,
  alpha: 0.14   # and none does on random labels, where all err on 50%

methods: auto
epsilon: 1
clients: [300, 1e3, 3e3, 1e4, 3e4, 1e5]
trials: 200
seed: 1
