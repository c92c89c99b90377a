# Does mRMR help MICCLLR? It selects among the instances' attributes, before the embedding, or
# among the meta-features that the embedding makes.
# docs/evidence/feature-selection.md discusses the results.
name: mrmr
datasets: [musk1, musk2, elephant, fox, tiger]
cv: {folds: 10, repeats: 5, splitter: weka}
methods:
  all features: {type: miccllr, estimator: svm}
  attributes MID:
    type: miccllr
    estimator: svm
    select: &mid {criterion: mid, k: &sizes {sweep: [5, 10, 20, 40, 80]}}
  attributes FCQ:
    type: miccllr
    estimator: svm
    select: &fcq {criterion: fcq, k: *sizes}
  attributes max relevance:
    type: miccllr
    estimator: svm
    select: &maxrel {criterion: maxrel, k: *sizes}
  meta-features MID: {type: miccllr, estimator: {type: svm, select: *mid}}
  meta-features FCQ: {type: miccllr, estimator: {type: svm, select: *fcq}}
  meta-features max relevance: {type: miccllr, estimator: {type: svm, select: *maxrel}}
