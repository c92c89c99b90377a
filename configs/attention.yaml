# The network's poolings, at their default settings. It needs the extra miltool[torch].
name: attention
datasets: [musk1, musk2, elephant, fox, tiger]
cv: {folds: 10, repeats: 1}
methods:
  Attention: network
  Gated-Attention: {type: network, pooling: gated}
  Max: {type: network, pooling: max}
