# Each simulated record holds one secret bit, and sums over random subsets are published. Enough
# sums give away every bit, even when they are rounded. Private noise stops that.
name: Reconstructing a secret column

task:
  kind: reconstruction
  queries: [25, 50, 100, 200, 400, 800, 1600]
  rounding: 5

methods: [exact, rounded, central-laplace, central-gaussian]
epsilon: 1
delta: 1e-6
clients: 200
trials: 10
seed: 1
