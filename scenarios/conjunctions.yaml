# Conjunctions need exponentially many clients to learn under noise, and polynomially many without.
name: Conjunctions

domain:
  bit: {min: 0, max: 1, copies: 30}

population:
  distribution: uniform

task:
  kind: learn
  learner: kearns
  concepts: {conjunctions: all}
  planted: bit3 = 1 and bit17 = 1 and bit29 = 1
  alpha: 0.1
  forecast: 60                 # also predict the clients for up to 60 bits

epsilon: 1
clients: [1e5, 2e5, 4e5, 1e6, 2e8]
trials: 5
seed: 1
