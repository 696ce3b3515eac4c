# A billion devices cost no more to simulate than a million: each trial draws the tally at once.
name: Start-up time on a billion devices

domain:
  milliseconds: {min: 0, max: 2000, bins: 100, clip: true}

population:
  mixture:
    - {share: 0.9, distribution: {scipy: lognorm, parameters: {s: 0.4, scale: 300}}}
    - {share: 0.1, distribution: {scipy: lognorm, parameters: {s: 0.3, scale: 1100}}}   # old devices

task:
  kind: estimate
  workload: {quantiles: milliseconds, at: [0.5, 0.9, 0.99, 0.999]}
  faults: {dropout: 0.2, duplicates: 0.01}

methods: [auto, hierarchical, oue]
epsilon: 1
clients: [1e5, 1e7, 1e9]
trials: 30
seed: 1
