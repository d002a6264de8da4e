# Each study's results go to results/NAME. Studies of the same SNPs share annotations and components.
batch:
  height: data/height.tsv.gz
  bmi: data/bmi.tsv.gz
  ldl: data/ldl_chr*.regenie
sheet: data/annotations.csv
out: results
