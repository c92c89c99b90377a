"""Limits on the size of input, past which it is refused or handled in chunks.

A *cell* of bags is one feature's value in one instance. docs/reference/limits.md lists them.
"""

MAX_DATA_BYTES = 4 * 2**30  # a data or model file, after decompression
MAX_FEATURES = 100_000
MAX_CELLS = 2**30  # instances × features, which is 8 GiB in memory
MAX_LOADED_CELLS = 2**25  # bags on disk with more cells are read in chunks, or refused
CHUNK_CELLS = 2**22  # what is processed at a time, where data is taken in chunks
MAX_TABLE_BYTES = 16 * 2**20  # of a CSV of results, with a score for each method and data set
MAX_TABLE_CELLS = 200_000  # the entries of such a CSV
MAX_YAML_BYTES = 64 * 2**10
MAX_YAML_DEPTH = 32
MAX_YAML_NODES = 50_000  # with every alias expanded
MAX_GENERATED = 1_000_000  # the bags that are drawn for training or for a test, and their size
MAX_GRID = 1_000  # the combinations that one method tunes or sweeps over
MAX_REMOVAL = 300  # instances in a bag that is explained by scoring it without each in turn
MAX_REPEATS = 1_000  # of a cross-validation, or of a feature's permutation
MAX_SUBGROUPS = 50  # distinct values in a column that splits the results
MAX_POPULATIONS = 200  # kinds of instance
MAX_PERMUTED_FEATURES = 300  # in permutation importance
MAX_PERMUTED_CELLS = 2**33  # instances × features, over all the passes of `importance`
