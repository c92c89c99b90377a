"""Gene expression with a row a gene, as microarray studies publish it."""


def samples_table(genes: bytes) -> bytes:
    """A line a sample, from tab-separated lines: the samples' names, their classes, the genes.

    The names are left out, as they give the classes away.
    """
    _, classes, *rows = (line.split(b"\t") for line in genes.splitlines())
    return b"\n".join(map(b"\t".join, zip([b"class", *classes[1:]], *rows, strict=True)))
