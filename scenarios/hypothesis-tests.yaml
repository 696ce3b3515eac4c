# Are response times exponential with a mean of 1, or of 1.5? Five tests answer, and each one's
# measured errors are set against its computed ones. `ldpsim plan` gives the sample sizes alone.
name: Private hypothesis tests

task:
  kind: test
  p: {scipy: expon, parameters: {scale: 1}}      # or probabilities, such as [0.9, 0.1]
  q: {scipy: expon, parameters: {scale: 1.5}}
  power: 0.95
  repeats: 500

methods: [llr, ncllr, scllr, scheffe, local]
epsilon: 0.2
clients: [10, 30, 100, 300, 1000, 3000, 10_000, 30_000]
trials: 10
seed: 1
