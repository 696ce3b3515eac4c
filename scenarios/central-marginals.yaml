# All 3-way parities of 12 yes-or-no answers. With few records the noise swamps the answers, and
# the methods that use what answers are possible win. With many, plain Gaussian noise catches up.
name: Marginals with a trusted curator

domain:
  x: {min: 0, max: 1, copies: 12}

population:
  mixture:   # two kinds of people, who mostly say no and mostly say yes
    - {distribution: {weights: [0.95, 0.05]}, share: 3}
    - {distribution: {weights: [0.15, 0.85]}, share: 1}

task:
  kind: estimate
  workload: {parities: all, order: 3}
  objective: total

methods:
  - central-laplace
  - central-gaussian
  - central-projection
  - central-sdp
  - central-completion
  - central-mwem
epsilon: 1
delta: 1e-6
clients: [30, 100, 300, 1e3, 1e4, 1e5]
trials: 5
seed: 1
