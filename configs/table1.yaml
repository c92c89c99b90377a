# Table 1 of the MICCLLR paper: MINB, and MICCLLR over each base learner, as the authors ran them.
# docs/evidence/reproduction.md gives the evidence for this reading.
name: table1
datasets: [musk1, musk2, elephant, fox, tiger]
cv: {folds: 10, repeats: 10, splitter: weka}
published: published/table1.csv
methods:
  MINB: {type: minb, pooling: posterior}
  LR: {type: miccllr, aggregation: sum_log, estimator: logistic}
  J48: {type: miccllr, aggregation: sum_log, estimator: c45}
  ADTree: {type: miccllr, aggregation: sum_log, estimator: adtree}
  SVML:
    type: miccllr
    aggregation: sum_log
    estimator: &svml {type: svm, kernel: linear, logistic_model: true}
  SVMP:
    type: miccllr
    aggregation: sum_log
    estimator: &svmp {type: svm, kernel: puk, logistic_model: true}
  SVMR:
    type: miccllr
    aggregation: sum_log
    estimator: &svmr {type: svm, kernel: rbf, logistic_model: true}
  Vote:
    type: miccllr
    aggregation: sum_log
    estimator: {type: vote, estimators: [logistic, c45, *svml, *svmp, *svmr]}
