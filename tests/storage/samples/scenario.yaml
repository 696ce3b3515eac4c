domain:
  age: {min: 20, max: 23}
population: {file: people.csv, id: who}
task: {kind: estimate, workload: {prefix: age}}
methods: [auto, grr]
epsilon: [1, 2]
trials: 2
seed: 1
