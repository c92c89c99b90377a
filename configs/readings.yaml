# What the paper leaves open. Each group starts with the reading that Tables 1 to 3 use, and
# published/readings.csv repeats the paper's row for each alternative, so the gaps can be compared.
name: readings
datasets: [musk1, musk2, elephant, fox, tiger]
cv: {folds: 10, repeats: 10, splitter: weka}
published: published/readings.csv
methods:
  # Equation 8, the logistic model, the estimator and its floor, under the linear SVM
  SVML: &svml
    type: miccllr
    aggregation: sum_log
    estimator: &linear {type: svm, kernel: linear, logistic_model: true}
  SVML hard: {<<: *svml, estimator: svm}
  SVML mean: {<<: *svml, aggregation: mean_log}
  SVML mean hard: {<<: *svml, aggregation: mean_log, estimator: svm}
  SVML as printed: {<<: *svml, aggregation: printed}
  SVML bounded: {<<: *svml, aggregation: bounded}
  SVML equal width: {<<: *svml, density: equal_width}
  SVML equal frequency: {<<: *svml, density: equal_frequency}
  SVML kernel: {<<: *svml, density: kernel}
  SVML floor 1e-6: {<<: *svml, floor: 1e-6}

  MINB: {type: minb, pooling: posterior}
  MINB Equation 5: {type: minb, pooling: product}

  Vote:
    <<: *svml
    estimator: &five
      type: vote
      estimators:
        - logistic
        - c45
        - *linear
        - &puk {type: svm, kernel: puk, logistic_model: true}
        - &rbf {type: svm, kernel: rbf, logistic_model: true}
  Vote majority: {<<: *svml, estimator: {<<: *five, rule: majority}}
  Vote with ADTree for SVMR:
    {<<: *svml, estimator: {type: vote, estimators: [logistic, c45, adtree, *linear, *puk]}}
  Vote of six:
    {<<: *svml, estimator: {type: vote, estimators: [logistic, c45, adtree, *linear, *puk, *rbf]}}

  boosted C4.5: &trees {type: adaboost_m1, n_estimators: 25, estimator: {<<: *svml, estimator: c45}}
  boosted C4.5 mean: {<<: *trees, estimator: {type: miccllr, estimator: c45}}
  boosted C4.5 reweighted: {<<: *trees, mode: reweight}
  boosted DS: &stumps {<<: *trees, estimator: {<<: *svml, estimator: stump}}
  boosted DS mean: {<<: *trees, estimator: {type: miccllr, estimator: stump}}
  boosted DS reweighted: {<<: *stumps, mode: reweight}
