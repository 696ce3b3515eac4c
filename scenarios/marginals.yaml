# Every two-way table of a health survey. Each person reports on a few attributes only, and the
# tables are combined, so that they agree wherever they share an attribute.
name: Two-way tables of a health survey

domain:
  visits: {min: 0, max: 7, clip: true}
  health: {values: [excellent, good, fair, poor]}
  deductible: {values: [no, yes]}
  coinsurance: {edges: [0, 10, 30, 60, 100]}
  limited: {values: [no, yes]}
  diseases: {min: 0, max: 30, bins: 6, clip: true}

population:
  dataset: rand-hie   # 20,190 records of the RAND Health Insurance Experiment

task:
  kind: estimate
  workload: {marginals: all, order: 2}
  objective: total

methods: [auto, oue, grr]
epsilon: [1, 4]
clients: [1e5, 1e6]
trials: 20
seed: 1
