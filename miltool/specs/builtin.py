"""The built-in names: each with its module, and there its class for each of the `TASKS` in turn.

They are text, so that listing them imports nothing heavy.
"""

Rows = list[tuple[str | None, ...]]
TASKS = {"classification": "C", "regression": "R", "survival": "T"}  # and their marks in listings

METHODS: Rows = [
    ("auto", "ensemble.auto.recipe", "Auto", "AutoRegressor", "AutoSurvival"),
    ("minb", "instance.minb", "MINB"),
    ("miccllr", "embedded.miccllr", "MICCLLR"),
    ("miwrapper", "instance.wrapper", "MIWrapper", "MIWrapperRegressor"),
    ("miboost", "instance.miboost", "MIBoost"),
    ("mioptimalball", "instance.optimal_ball", "MIOptimalBall"),
    ("adaboost_m1", "ensemble.adaboost", "AdaBoostM1"),
    ("vote", "ensemble.vote", "BagVote", "BagVoteRegressor"),
    ("stacking", "ensemble.stacking", "Stacking", "StackingRegressor"),
    (
        "statistics",
        "embedded.statistics",
        "BagStatistics",
        "BagStatisticsRegressor",
        "BagStatisticsSurvival",
    ),
    ("mind", "embedded.mind", "MInD", "MInDRegressor", "MInDSurvival"),
    ("set_kernel", "embedded.set_kernel", "SetKernel", "SetKernelRegressor", "SetKernelSurvival"),
    ("migraph", "embedded.bag_kernels", "MiGraph", "MiGraphRegressor"),
    ("emd_kernel", "embedded.bag_kernels", "EMDKernel", "EMDKernelRegressor"),
    ("box_kernel", "embedded.bag_kernels", "BoxKernel"),
    ("miles", "embedded.miles", "MILES", "MILESRegressor"),
    ("tlc", "embedded.tlc", "TLC"),
    ("ddsvm", "embedded.ddsvm", "DDSVM"),
    ("cce", "embedded.cce", "CCE"),
    ("citation_knn", "embedded.citation_knn", "CitationKNN", "CitationKNNRegressor"),
    ("instance_svm", "instance.margin.instance_svm", "InstanceSVM"),
    ("witness_svm", "instance.margin.witness_svm", "WitnessSVM"),
    ("mica", "instance.margin.mica", "MICA"),
    ("chfd", "instance.margin.chfd", "CHFD"),
    ("dd", "instance.dd", "DD"),
    ("emdd", "instance.emdd", "EMDD"),
    ("apr", "instance.apr", "APR"),
    ("milboost", "instance.milboost", "MILBoost"),
    ("dpboost", "instance.dpboost", "DPBoost"),
    ("milr", "instance.milr", "MILR"),
    ("primary_instance", "instance.primary", None, "PrimaryInstanceRegressor"),
    ("network", "neural.network", "Network", "NetworkRegressor", "NetworkSurvival"),
]

LEARNERS: Rows = [
    ("c45", "miltool.learners.c45.tree", "C45"),
    ("adtree", "miltool.learners.adtree", "ADTree"),
    ("stump", "miltool.learners.stump", "Stump"),
    ("logistic", "miltool.learners.logistic", "Logistic"),
    ("svm", "miltool.learners.svm", "SVM"),
    ("vote", "miltool.learners.vote", "Vote"),
    ("discrete_nb", "miltool.learners.discrete_nb", "DiscreteNB"),
    ("cart", "sklearn.tree", "DecisionTreeClassifier", "DecisionTreeRegressor"),
    ("random_forest", "sklearn.ensemble", "RandomForestClassifier", "RandomForestRegressor"),
    ("extra_trees", "sklearn.ensemble", "ExtraTreesClassifier", "ExtraTreesRegressor"),
    (
        "gradient_boosting",
        "sklearn.ensemble",
        "GradientBoostingClassifier",
        "GradientBoostingRegressor",
    ),
    ("logistic_l2", "sklearn.linear_model", "LogisticRegression"),
    ("ridge", "sklearn.linear_model", "RidgeClassifier", "Ridge"),
    ("svr", "miltool.learners.svr", None, "UnitlessSVR"),
    ("cox", "miltool.learners.cox", None, None, "Cox"),
    ("lda", "sklearn.discriminant_analysis", "LinearDiscriminantAnalysis"),
    ("naive_bayes", "sklearn.naive_bayes", "GaussianNB"),
    ("knn", "sklearn.neighbors", "KNeighborsClassifier", "KNeighborsRegressor"),
]

# What a key of a spec puts around a method or a learner, and the row that covariates add.
WRAPPERS: Rows = [
    ("tune", "methods.compose.tuning", "Tuned", "TunedRegressor", "TunedSurvival"),
    (
        "select",
        "methods.compose.selected",
        "SelectedFeatures",
        "SelectedFeaturesRegressor",
        "SelectedFeaturesSurvival",
    ),
    (
        "select in a learner",
        "selection.learner",
        "SelectedLearner",
        "SelectedRegressor",
        "SelectedSurvival",
    ),
    ("max_bag_size", "methods.compose.sampling", "Sampled", "SampledRegressor", "SampledSurvival"),
    ("calibrate", "methods.compose.calibration", "Calibrated"),
    ("cutoff", "methods.compose.cutoff", "Cutoff"),
    (
        "covariates",
        "methods.compose.covariates",
        "CovariatesAlone",
        "CovariatesAloneRegressor",
        "CovariatesAloneSurvival",
    ),
]

TRANSFORMERS = [
    "miltool.embeddings.ccllr.CCLLR",
    "miltool.embeddings.statistics.StatisticsEmbedding",
    "miltool.embeddings.mind.DissimilarityEmbedding",
    "miltool.embeddings.set_kernel.SetKernelEmbedding",
    "miltool.embeddings.bag_kernels.migraph.MiGraphEmbedding",
    "miltool.embeddings.bag_kernels.emd.EMDEmbedding",
    "miltool.embeddings.bag_kernels.boxes.BoxEmbedding",
    "miltool.embeddings.ddsvm.ConceptEmbedding",
    "miltool.embeddings.tlc.RegionCounts",
]
SELECTOR = "miltool.selection.mrmr.MRMR"
