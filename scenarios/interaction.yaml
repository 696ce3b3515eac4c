# Each client sends one private message. The interactive learner chooses each question after the
# answers before it, and the one-round learner must fix them all in advance.
name: Interaction against one round

task:
  kind: adaptive
  experiment: interaction
  size: [4, 8, 16, 32, 64]
  points: hard
  alpha: 0.1
  beta: 0.1

methods: [interactive, one-round]
epsilon: 1
clients: [500, 1000, 2000, 4000, 8000, 16_000]
trials: 200
seed: 1
