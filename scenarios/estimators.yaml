# Each estimator's error, against the best rate that is possible at the true parameter.
# ε = 0.001 is high privacy for every n here, and ε = 0.01 is up to n = 10,000.
name: Instance-optimal estimators

task:
  kind: parameter
  families:
    - {family: gaussian, theta: 1.3, range: [-5, 5], scale: 1}
    - {family: bernoulli, theta: 0.1}
    - {family: poisson, theta: 4, range: [0, 20]}
    - {family: exponential, theta: 2, range: [0.5, 10]}
  repeats: 50

methods: [exact, central, local]
epsilon: [0.001, 0.01, 1]
clients: [100, 1000, 1e4, 1e5, 1e6]
trials: 4
seed: 1
