# The conclusions of the MICCLLR paper, each as a rule of miltool/analysis/conclusions.py.
# They are judged on a run whose config has one of these `designs`: the checksums of a table's
# config as each release shipped it. The files cannot serve, as those are what gets edited.
- designs: [e788068be8836016, 4893444e0d5819ca]
  claim: No base learner wins everywhere
  rule: none_wins_everywhere
  columns: &five [musk1, musk2, elephant, fox, tiger]
  rows: [LR, J48, ADTree, SVML, SVMP, SVMR]
- designs: [e788068be8836016, 4893444e0d5819ca]
  claim: Vote ranks best
  rule: last_ranks_best
  columns: *five
  rows: [MINB, LR, J48, ADTree, SVML, SVMP, SVMR, Vote]
- designs: [41e25c75c4ea5f3e, 229de6157b68ad78]
  claim: C4.5 beats stumps under boosting
  rule: first_of_each_pair_wins
  columns: *five
  rows: [MIBoost_C4.5, MIBoost_DS, boosted_MIWrapper_C4.5, boosted_MIWrapper_DS,
    boosted_MICCLLR_C4.5, boosted_MICCLLR_DS]
- designs: [55a2ac70c77483f8, 396b0e89e612b570]
  claim: Boosted MICCLLR is competitive
  rule: last_matches_the_quoted
  columns: *five
  rows: [EM-DD, mi-SVM, MI-SVM, MICA, CH-FD, I-DD, RW-SVM, MICCLLR_SVML, MICCLLR_Vote,
    boosted_MICCLLR_C4.5]
