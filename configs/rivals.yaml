# Table 3 of the MICCLLR paper with its rivals run on the same folds, and later methods added.
# Each method has one setting for all five data sets.
# docs/evidence/reproduction.md says how it was chosen.
name: rivals
datasets: [musk1, musk2, elephant, fox, tiger]
cv: {folds: 10, repeats: 10, splitter: weka}
published: published/rivals.csv
quote: [I-DD, RW-SVM]
methods:
  EM-DD: emdd
  mi-SVM:  # no one kernel suits both Musk and the images, so each training fold chooses
    tune:
      - {type: instance_svm, kernel: rbf, gamma: 0.02, C: 3}
      - {type: instance_svm, kernel: linear, C: 0.05}
    tuning: {folds: 2}
  MI-SVM: witness_svm
  MICA: {type: mica, max_prototypes: 400}
  CH-FD: {type: chfd, gamma: 0.008, ridge: 0.2, max_iter: 3}
  APR: {type: apr, scale: shared}
  MILBoost: milboost
  DPBoost: {type: dpboost, n_rounds: 1}
  box kernel: box_kernel
  miGraph: migraph
  EMD kernel: emd_kernel
  MILES: miles
  MInD: {type: mind, calibrate: false}  # as published
  auto: auto
  MICCLLR_SVML:
    type: miccllr
    aggregation: sum_log
    estimator: &svml {type: svm, kernel: linear, logistic_model: true}
  MICCLLR_Vote:
    type: miccllr
    aggregation: sum_log
    estimator:
      type: vote
      estimators:
        - logistic
        - c45
        - *svml
        - {type: svm, kernel: puk, logistic_model: true}
        - {type: svm, kernel: rbf, logistic_model: true}
  boosted_MICCLLR_C4.5:
    type: adaboost_m1
    n_estimators: 25
    estimator: {type: miccllr, aggregation: sum_log, estimator: c45}
