# Eight methods, each with its defaults, on all eleven MIL data sets: enough for Demšar's tests.
# The first metric is what auto aims at. Some sets are 95% negative, so read the other two as well.
name: extended
datasets:
  [musk1, musk2, elephant, fox, tiger,
   newsgroups-hockey, protein, brown-creeper, corel-dogs, ucsb-breast, web1]
cv: {folds: 10, repeats: 3, seed: 7}
metrics: [accuracy, balanced_accuracy, auc]
methods:
  auto: auto
  MInD: mind
  set kernel: set_kernel
  statistics: statistics
  MILES: miles
  MI-SVM: witness_svm
  MIWrapper: miwrapper
  MICCLLR_Vote: {type: miccllr, estimator: vote}
