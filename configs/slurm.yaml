# annofdr submit slurm.yaml. Without the cluster section, this is a laptop run with the same v-values.
gwas: data/gwas_chr*.tsv.gz
segments: data/roadmap/E*.bed.gz
ld: data/panel/chr*.bed
out: results
cluster:
  kind: slurm        # or pbs, sge, lsf
  queue: normal
  workers: 4
  max_workers: 22    # leave out for a fixed size
  cores: 2
  memory: 8GiB
  walltime: 01:00:00
