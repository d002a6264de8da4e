# Chromatin states, two columns of the GWAS, and a related trait.
# Relative paths start from this file's folder.
gwas: data/t1d.tsv.gz
segments: data/roadmap/E*.bed.gz
covariate: [DGF, H3K27ac]
trait: data/ra.tsv.gz
out: t1d
