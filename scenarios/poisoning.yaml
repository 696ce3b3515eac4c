# A few clients skip the randomizer and send whichever valid message helps their favourite most.
name: Poisoning a popularity count

domain:
  app: {min: 1, max: 32}

population:
  distribution: {zipf: 1.1}

task:
  kind: estimate
  workload: {histogram: app}
  faults:
    dishonest: [0, 0.005, 0.01, 0.02]
    strategy: worst   # or `lie`, where they only change their value
    query: app = 32

methods: [auto, oue, gamma2, grr]
epsilon: 1
clients: 1e7
trials: 20
seed: 1
