# What calibration does to the Brier score, on all eleven MIL data sets.
name: calibration
datasets:
  [musk1, musk2, elephant, fox, tiger,
   newsgroups-hockey, protein, brown-creeper, corel-dogs, ucsb-breast, web1]
cv: {folds: 5, seed: 7}
metrics: [brier]
methods:
  MINB: minb
  MINB calibrated: {type: minb, calibrate: true}
  MICCLLR: {type: miccllr, calibrate: false}
  MICCLLR calibrated: miccllr
  statistics: {type: statistics, calibrate: false}
  statistics calibrated: statistics
