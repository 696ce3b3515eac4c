# How common are some words, when clients may type any word at all?
name: Word frequencies

domain:
  word: {text: 16}   # any text of up to 16 bytes

population:
  distribution:
    zipf: 1.1
    values: [lumo, brisa, naïvo, fjörn, ねこば, zélin, кварто, tandu, oshki, verra, plim, gorsa]

task:
  kind: estimate
  # The clients never learn this list, and nobody holds its last word.
  workload: {frequencies: word, of: [lumo, brisa, naïvo, fjörn, кварто, plim, quonk]}

epsilon: [1, 2, 4]
clients: [1e4, 1e5]
trials: 30
seed: 1
