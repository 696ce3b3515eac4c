# Which words are the most common, when the server has no list of words to start from?
name: New words

domain:
  word: {text: 8}   # any text of up to 8 bytes

population:
  distribution: {zipf: 1.1, words: 10000}   # made-up words

task:
  kind: heavy-hitters
  top: 10

epsilon: [2, 4]
clients: [1e4, 1e5, 1e6]
trials: 5
seed: 1
