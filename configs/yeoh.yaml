# Subtypes of child leukaemia: select genes and train on two thirds of the samples, and count the
# errors on the other third. docs/evidence/feature-selection.md discusses the results.
# This is a reduced version of Yeoh et al.'s data: 248 samples, 2,526 pre-filtered genes and 6
# subtypes, without the class "others" or the original split. So its figures do not compare with
# those of the mRMR slides.
name: yeoh
datasets: [yeoh]
cv: {folds: 3, repeats: 10}
methods:
  LDA MID: {type: lda, select: &mid {criterion: mid, k: &sizes {sweep: [5, 10, 20, 40, 80]}}}
  LDA MIQ: {type: lda, select: &miq {criterion: miq, k: *sizes}}
  LDA FCQ: {type: lda, select: &fcq {criterion: fcq, k: *sizes}}
  LDA max relevance: {type: lda, select: &maxrel {criterion: maxrel, k: *sizes}}
  SVM MID: {type: svm, select: *mid}
  SVM MIQ: {type: svm, select: *miq}
  SVM FCQ: {type: svm, select: *fcq}
  SVM max relevance: {type: svm, select: *maxrel}
