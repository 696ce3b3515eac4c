# Each client sends one private message. The interactive learner chooses each question after the
# answers before it, and the one-round learner must fix them all in advance.
name: Interaction against one round

task:
  kind: adaptive
  experiment: interaction
  size: [4, 16, 32, 64, 128]
  points: hard
  alpha: 0.1
  beta: 0.1

methods: [interactive, one-round]
epsilon: 1
clients: [1000, 2500, 6000, 12_000, 20_000, 40_000]
trials: 100
seed: 1
