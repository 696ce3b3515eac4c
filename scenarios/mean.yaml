# How long do people sleep and look at screens, and how much do they differ?
name: Hours a day

domain:
  sleep: {min: 3, max: 12, real: true, clip: true}   # narrow bounds mean less noise
  screen: {min: 0, max: 12, real: true, clip: true}

population:
  attributes:
    sleep: {scipy: norm, parameters: {loc: 7, scale: 1.2}}
    screen: {scipy: gamma, parameters: {a: 3, scale: 1.2}}

task:
  kind: estimate
  workload: {mean: [sleep, screen], variance: true}

epsilon: [0.5, 1, 2, 4]
clients: [1e4, 1e5, 1e6]
trials: 20
seed: 1
