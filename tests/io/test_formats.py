"""Each tool's and consortium's own columns."""

import numpy as np
import polars as pl
import pytest

from annofdr.errors import InputError
from annofdr.io.sumstats.columns import ROLES
from annofdr.io.sumstats.dialects import assign_roles
from conftest import read_gwas
from studies import assert_read_rightly, study, written

ROWS = study(4)
FULL = "effect_allele other_allele beta se sign"
# name: the columns as the tool writes them, and what must be read from them beside each row's place and p
FORMATS = {
    "REGENIE --htp": (
        "Name=variant Chr=chrom Pos=pos Ref=oa Alt=ea Trait='Y1' Cohort='UKB' Model='ADD-WGR-FIRTH' Effect=ratio "
        "LCI_Effect=low UCI_Effect=high Pval=p AAF=frequency Num_Cases=cases Cases_Ref=1 Cases_Het=2 Cases_Alt=3 "
        "Num_Controls=controls Controls_Ref=1 Controls_Het=2 Controls_Alt=3 "
        "Info='REGENIE_BETA='+beta.astype(str)+';REGENIE_SE='+se.astype(str)+';MAC=9'",
        f"{FULL} frequency n n_cases",
    ),
    "REGENIE --htp, quantitative": (
        "Name=variant Chr=chrom Pos=pos Ref=oa Alt=ea Trait='Y1' Cohort='UKB' Model='ADD-WGR-LR' Effect=beta "
        "LCI_Effect=np.log(low) UCI_Effect=np.log(high) Pval=p AAF=frequency Num_Cases=n Num_Controls=np.nan "
        "Info='REGENIE_SE='+se.astype(str)",
        f"{FULL} frequency n",
    ),
    "GEMMA": (
        "chr=chrom rs=id ps=pos n_miss=3 allele1=ea allele0=oa af=frequency beta=beta se=se logl_H1=-900.5 "
        "l_remle=1.5 p_wald=p",
        f"{FULL} id frequency",
    ),
    "SNPTEST": (
        "alternate_ids=variant rsid=id chromosome=chrom position=pos alleleA=oa alleleB=ea index=1 info=0.99 "
        "all_total=n cases_total=cases controls_total=controls all_maf=0.1 all_OR=ratio frequentist_add_pvalue=p "
        "frequentist_add_info=0.9 frequentist_add_beta_1=beta frequentist_add_se_1=se comment=np.nan",
        f"{FULL} id n n_cases",
    ),
    "SNPTEST, with newml": (
        "alternate_ids='---' rsid=id chromosome=chrom.map('{:02}'.format) position=pos alleleA=oa alleleB=ea "
        "all_total=n frequentist_add_beta_1:add/sle=beta frequentist_add_se_1=se frequentist_add_lrt_pvalue=p "
        "frequentist_add_wald_pvalue_1=p**1.1 comment=np.nan",
        f"{FULL} id n",
    ),
    "SAIGE": (
        "CHR=chrom POS=pos MarkerID=id Allele1=oa Allele2=ea AC_Allele2=9 AF_Allele2=frequency BETA=beta SE=se "
        "Tstat=score var=1/se**2 p.value=p p.value.NA=p**1.1 Is.SPA='true' N_case=cases N_ctrl=controls",
        f"{FULL} frequency n n_cases",
    ),
    "SAIGE, trimmed": ("CHR=chrom POS=pos Allele1=oa Allele2=ea BETA=beta SE=se p.value=p", FULL),
    "SAIGE, without p": ("CHR=chrom POS=pos Allele1=oa Allele2=ea BETA=beta SE=se Tstat=score", FULL),
    "fastGWA-GLMM": (
        "CHR=chrom SNP=id POS=pos A1=ea A2=oa N=n AF1=frequency T=score SE_T=1/se P_noSPA=p**1.1 BETA=beta SE=se P=p "
        "CONVERGE=1",
        f"{FULL} frequency n",
    ),
    "MTAG": (
        "SNP=id CHR=chrom BP=pos A1=ea A2=oa Z=np.roll(z,1) N=5 FRQ=frequency mtag_beta=beta mtag_se=se mtag_z=z "
        "mtag_pval=p",
        f"{FULL} frequency",
    ),
    "GenomicSEM": (
        "SNP=id CHR=chrom BP=pos MAF=0.1 A1=ea A2=oa lhs='F1' op='~' rhs='SNP' est=beta SE=se Z_Estimate=z "
        "Pval_Estimate=p chisq=np.roll(z,1)**2+40 chisq_df=9 chisq_pval=np.roll(p,1) AIC=70",
        FULL,
    ),
    "Pan-UKBB": (
        "chr=chrom pos=pos ref=oa alt=ea af_meta=frequency beta_meta=beta se_meta=se neglog10_pval_meta=level "
        "neglog10_pval_heterogeneity=np.roll(level,1) af_EUR=0.5 beta_EUR=-beta se_EUR=2*se neglog10_pval_EUR=level/3",
        f"{FULL} frequency",
    ),
    "Pan-UKBB, with ln p": (
        "chr=chrom pos=pos ref=oa alt=ea af_EUR=frequency beta_EUR=beta se_EUR=se pval_EUR=np.log(p)",
        FULL,
    ),
    "Neale lab": (
        "variant=variant minor_allele=oa minor_AF=0.1 low_confidence_variant='false' n_complete_samples=n AC=5 "
        "ytx=7 beta=beta se=se tstat=z pval=p",
        f"{FULL} n",
    ),
    "Neale lab, first round": (
        "variant=variant rsid=id nCompleteSamples=n AC=5 ytx=7 beta=beta se=se tstat=z pval=p",
        f"{FULL} id n",
    ),
    "deCODE": (
        "Chrom='chr'+chrom.astype(str) Pos=pos Name='chr'+chrom.astype(str)+':'+pos.astype(str)+':'+ea+':'+oa rsids=id "
        "effectAllele=ea otherAllele=oa Beta=beta Pval=p minus_log10_pval=level SE=se N=n ImpMAF=0.1",
        f"{FULL} id n",
    ),
    "table, GIANT": (
        "CHR=chrom POS=pos SNP=id Tested_Allele=ea Other_Allele=oa Freq_Tested_Allele_in_HRS=frequency BETA=beta "
        "SE=se P=p N=n",
        f"{FULL} frequency n",
    ),
    "table, GLGC": (
        "rsID=id CHROM=chrom POS_b37=pos REF=oa ALT=ea N=n N_studies=9 POOLED_ALT_AF=frequency EFFECT_SIZE=beta SE=se "
        "pvalue_neg_log10=level pvalue=p pvalue_neg_log10_GC=level/1.2 pvalue_GC=p**(1/1.2)",
        f"{FULL} frequency n",
    ),
    "table, GIANT of 2022": (
        "SNPID=variant RSID=id CHR=chrom POS=pos EFFECT_ALLELE=ea OTHER_ALLELE=oa EFFECT_ALLELE_FREQ=frequency "
        "BETA=beta SE=se P=p N=n",
        f"{FULL} id frequency n",
    ),
    "table, GLGC of 2013": (
        "SNP_hg18='chr'+chrom.astype(str)+':'+(pos+9).astype(str) SNP_hg19='chr'+chrom.astype(str)+':'+pos.astype(str) "
        "rsid=id A1=ea.str.lower() A2=oa.str.lower() beta=beta se=se N=n P-value=p Freq.A1.1000G.EUR=frequency",
        f"{FULL} id frequency n",
    ),
    "GLGC, across ancestries": (
        "rsID=id CHROM=chrom POS_b37=pos REF=oa ALT=ea N=n N_studies=9 POOLED_ALT_AF=frequency "
        "pvalue_neg_log10=level*0.8 pvalue=p**0.8 lnBF=1.5 pvalue_GC=p**0.7 METAL_Effect=beta METAL_StdErr=se "
        "METAL_Pvalue=p",
        f"{FULL} id frequency n",
    ),
    "table, RAREMETAL": (
        "#CHROM=chrom POS=pos REF=oa ALT=ea N=n POOLED_ALT_AF=frequency DIRECTION_BY_STUDY='+-' EFFECT_SIZE=beta "
        "EFFECT_SIZE_SD=se H2=0.001 PVALUE=p",
        f"{FULL} frequency n",
    ),
    "Open Targets": (
        "studyId='GCST1' variantId=variant.str.replace(':','_') chromosome=chrom position=pos beta=beta "
        "pValueMantissa=10**(np.ceil(level)-level) pValueExponent=-np.ceil(level) standardError=se sampleSize=n "
        "effectAlleleFrequencyFromSource=frequency",
        f"{FULL} frequency n",
    ),
    "PLINK --meta-analysis": (
        "CHR=chrom BP=pos SNP=id A1=ea A2=oa N=3 P=p P(R)=p**0.8 OR=ratio OR(R)=1.1 Q=0.5 I=0",
        "effect_allele other_allele beta sign",
    ),
    "GWAMA": (
        "rs_number=variant reference_allele=ea other_allele=oa eaf=frequency beta=beta se=se z=z p-value=p "
        "_-log10_p-value=level q_statistic=1.5 q_p-value=np.roll(p,1) i2=0 n_studies=3 n_samples=n",
        f"{FULL} frequency n",
    ),
    "GWAMA, whose OR_se is not the error of the log ratio": (
        "rs_number=variant reference_allele=ea other_allele=oa eaf=frequency OR=ratio OR_se=(ratio-low)/1.96 "
        "OR_95L=low OR_95U=high z=z p-value=p _-log10_p-value=level n_studies=3 n_samples=n effects='+-?'",
        f"{FULL} frequency n",
    ),
    "table, with a risk allele": (
        "chr=chrom pos=pos REF=ea.mask(z<0,oa) ALT=oa.mask(z<0,ea) risk_allele=ea beta=beta se=se p=p",
        FULL,
    ),
    "table, with an effect allele beside A1 and A2": (
        "chr=chrom pos=pos A1=ea.mask(z<0,oa) A2=oa.mask(z<0,ea) effect_allele=ea beta=beta se=se p=p",
        FULL,
    ),
    "table, with counts of cases and controls": (
        "chr=chrom pos=pos p=p N_CASES=cases N_CONTROLS=controls frequency=frequency",
        "n n_cases frequency",
    ),
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_formats_values_are_read(save, name):
    columns, values = FORMATS[name]
    reading, kept, skipped = read_gwas(save("gwas.txt", written(ROWS, columns)))
    assert reading.table.dialect.name == name.partition(",")[0]
    assert skipped.is_empty()
    assert_read_rightly(kept, ROWS, *values.split())
    assert ("n" in kept) == ("n" in values.split())  # not a count of missing people, or of studies


@pytest.mark.parametrize("role", [role for role in ROLES if role not in ("second_id", "log10_p")])
def test_a_roles_own_name_is_a_column_name(role):
    assert assign_roles([role, "other"], {}, "file")[1][role] == 0


def test_naming_one_ancestrys_p_takes_its_effects_too(save):
    columns = "chr=chrom pos=pos ref=oa alt=ea " + " ".join(
        f"beta_{group}={beta} se_{group}=se neglog10_pval_{group}={level}"
        for group, beta, level in (("meta", "np.roll(z,1)*se", "np.roll(level,1)"), ("AFR", "beta", "level"))
    )
    for role in ("p", "neg_log10_p"):
        reading, kept, _ = read_gwas(save("gwas.tsv", written(ROWS, columns)), **{role: "neglog10_pval_AFR"})
        assert_read_rightly(kept, ROWS, "beta")
        assert reading.p_roles == ("neg_log10_p",)
        assert "neglog10_pval_AFR" in reading.source


def test_gwas_vcf_gives_ns_and_rsid(save):
    columns = (
        "#CHROM=chrom POS=pos ID='.' REF=oa ALT=ea QUAL='.' FILTER='PASS' INFO='AF=0.1;RSID='+id FORMAT='NS:ES:SE:LP' "
        "trait=n.astype(str)+':'+beta.astype(str)+':'+se.astype(str)+':'+level.astype(str)"
    )
    kept = read_gwas(save("gwas.vcf", "##fileformat=VCFv4.2\n" + written(ROWS, columns)))[1]
    assert_read_rightly(kept, ROWS, *FULL.split(), "id", "n")


def test_gwas_ssf_may_count_from_0(save):
    save("gwas.tsv-meta.yaml", "coordinate_system: 0-based\ngenome_assembly: GRCh37\n")
    reading, kept, _ = read_gwas(save("gwas.tsv", written(ROWS, "chromosome=chrom base_pair_location=pos-1 p_value=p")))
    assert_read_rightly(kept, ROWS)
    assert reading.table.declared.name == "GRCh37"


@pytest.mark.parametrize("statistic", ["z=z*turn", "hazard_ratio=ratio**turn"])
def test_what_the_harmoniser_did_not_turn_is_turned(save, statistic):
    rows = ROWS.assign(turn=np.where(ROWS.index % 3, 1, -1))
    columns = "chromosome=chrom base_pair_location=pos effect_allele=ea other_allele=oa p_value=p hm_code=10+(turn<0) "
    assert_read_rightly(read_gwas(save("gwas.h.tsv", written(rows, columns + statistic)))[1], rows, "sign")


def test_a_z_that_only_some_harmonisers_turn_has_no_direction_where_alleles_were_swapped(save):
    columns = "chromosome=chrom base_pair_location=pos effect_allele=ea z_score=z p_value=p hm_code=10+pos%2"
    kept = read_gwas(save("gwas.h.tsv", written(ROWS, columns)))[1]
    np.testing.assert_array_equal(kept["sign"], np.sign(ROWS.z) * (1 - ROWS.pos % 2))


def test_positions_in_single_precision_are_refused(tmp_path):
    table = pl.DataFrame({"chr": [1], "pos": pl.Series([123_456_789], dtype=pl.Float32), "p": [0.1]})
    table.write_parquet(tmp_path / "gwas.parquet")
    with pytest.raises(InputError, match="single precision"):
        read_gwas(tmp_path / "gwas.parquet")


def test_glgcs_other_p_may_be_named(save):
    text = written(ROWS, FORMATS["GLGC, across ancestries"][0])
    kept = read_gwas(save("gwas.tsv", text), p="pvalue")[1]
    assert_read_rightly(kept, ROWS.assign(level=0.8 * ROWS.level), "beta", "se")
