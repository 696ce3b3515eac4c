# Regress noise on noise, keep the predictors that look promising, and fit again on the same rows.
# The second fit looks highly significant.
name: Freedman's paradox

task:
  kind: adaptive
  experiment: freedman
  predictors: 50
  level: 0.25

methods: [unscreened, naive, fresh]
clients: 100
trials: 1000
seed: 1
