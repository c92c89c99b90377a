"""The names of methods and learners, and the building of estimators from specs.

A *spec* is a method as YAML writes it: a name such as "minb", or a mapping of that name, under
`type`, and the parameters, as in {type: miccllr, estimator: c45}.
"""
