# All 3-way parities of 12 yes-or-no answers. With few records the noise swamps the answers, and
# the methods that use what answers are possible win. With many, plain Gaussian noise catches up.
name: Marginals with a trusted curator

domain:
  x: {min: 0, max: 1, copies: 12}

population:
  mixture:   # two kinds of people, who mostly say no and mostly say yes, with exceptions
    - share: 2
      distribution: {weights: [0.95, 0.05]}
      attributes: {x0: {weights: [0.1, 0.9]}, x1: {weights: [0.2, 0.8]}, x2: {weights: [0.7, 0.3]}}
    - share: 1
      distribution: {weights: [0.1, 0.9]}
      attributes: {x0: {weights: [0.3, 0.7]}, x3: {weights: [0.9, 0.1]}, x4: {weights: [0.8, 0.2]}}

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
