gwas: /data/inputs/gwas.tsv.gz
segments: /data/inputs/*_segments.bed.gz
out: /data/results
