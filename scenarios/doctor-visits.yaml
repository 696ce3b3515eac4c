# How often do people see a doctor in a year, when nobody will tell us their own number?
name: Doctor visits

domain:
  visits: {min: 0, max: 63, clip: true}

population:
  dataset: rand-hie   # 20,190 records of the RAND Health Insurance Experiment

task:
  kind: estimate
  workload: {prefix: visits}

methods: [auto, gamma2, textbook, oue, grr]
epsilon: [0.5, 1, 2, 4]
clients: [1e4, 1e5, 1e6]
trials: 50
seed: 1
