# Find a planted threshold under label noise. With no `clients`, the sweep runs up to the guarantee.
name: A planted threshold

domain:
  age: {min: 18, max: 81}

population:
  distribution: uniform

task:
  kind: learn
  concepts: {thresholds: age}
  planted: age <= 37
  noise: 0.1
  alpha: 0.05

methods: [auto, gamma2, oue]
epsilon: 1
trials: 100
seed: 1
