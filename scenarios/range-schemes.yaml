# Range sums on a histogram of eight flat pieces. At small ε, smoothing beats the tree, as long as
# it can see the steps through the noise. At large ε it loses, since it smooths away the chance
# differences between bins, which the tree would have kept.
name: Range sums with a trusted curator

domain:
  x: {min: 0, max: 1023}

population:
  distribution: {steps: 8}

task:
  kind: estimate
  workload: {ranges: x, random: 2000}
  objective: total
  timed: true

methods:
  - central-tree
  - central-bins
  - central-wavelet
  - central-optimised
  - central-smoothing
  - central-fast-smoothing
  - central-smoothed-tree
  - central-smoothed-prefix
  - central-subtree
  - central-dawa
epsilon: [0.001, 0.005, 0.02, 0.1, 1]
clients: 1e7
trials: 20
seed: 1
