# Only the mean of each simulated bit is published. With enough bits, a person's own record shows
# whether they took part. Private noise stops that.
name: Inferring who took part

task:
  kind: membership
  attributes: [10, 100, 300, 1000, 3000, 10000]
  rounding: 5

methods: [exact, rounded, central-laplace, central-gaussian]
epsilon: 1
delta: 1e-6
clients: 200
trials: 20
seed: 1
