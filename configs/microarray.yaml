# Ding and Peng's study of gene selection, but with the genes selected anew inside each fold.
# docs/evidence/feature-selection.md discusses the results.
name: microarray
datasets: [colon, leukemia, lung, lymphoma, nci9]
cv: {splitter: loo}
methods:
  NB MID: {type: discrete_nb, select: &mid {criterion: mid, k: &sizes {sweep: [4, 8, 15, 30]}}}
  NB MIQ: {type: discrete_nb, select: &miq {criterion: miq, k: *sizes}}
  NB max relevance: {type: discrete_nb, select: &maxrel {criterion: maxrel, k: *sizes}}
  SVM MID: {type: svm, select: *mid}
  SVM MIQ: {type: svm, select: *miq}
  SVM max relevance: {type: svm, select: *maxrel}
  LDA MID: {type: lda, select: *mid}
  LDA MIQ: {type: lda, select: *miq}
  LDA max relevance: {type: lda, select: *maxrel}
  LR MID: {type: logistic_l2, max_iter: 1000, select: *mid}
  LR MIQ: {type: logistic_l2, max_iter: 1000, select: *miq}
  LR max relevance: {type: logistic_l2, max_iter: 1000, select: *maxrel}
