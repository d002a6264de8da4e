"""Intervals, genes, known loci and counts of peaks."""

import re

import pytest

from annofdr.errors import InputError
from annofdr.genome import HUMAN
from annofdr.io.annotations import bigwig
from annofdr.io.annotations.accessibility import read_count_table
from annofdr.io.annotations.genes import read_genes
from annofdr.io.annotations.intervals import bed_layout, read_bed, read_intervals
from annofdr.io.annotations.known_loci import read_known_loci
from annofdr.io.annotations.labels import pool
from annofdr.io.annotations.sheet import find_sources
from annofdr.io.files import File
from conftest import write_bigwig


@pytest.mark.parametrize("first", ["chr1\t5", "chr1\t5\t9x", "chr1\t5x\t9", "chr1\t9\t5", "chr1\t\t9", "chr1\t-5\t9"])
def test_a_malformed_first_row_does_not_vanish(save, first):
    with pytest.raises(InputError, match=r"a\.bed, line 1"):
        read_bed(File.at(save("a.bed", f"{first}\nchr1\t10\t20\nchr1\t30\t40\n")), HUMAN)


@pytest.mark.parametrize(
    "top", ["track name=x", "chrom\tstart\tend", "# made by a tool", "Peaks of T cells\n", "Peaks\t\t"]
)
def test_a_heading_is_passed_over(save, top):
    bed = read_bed(File.at(save("a.bed", f"{top}\nchr1\t10\t20\n")), HUMAN)
    assert bed.rows.select("chrom", "start", "end").rows() == [(1, 10, 20)]


def test_an_empty_last_cell_in_the_first_row_is_still_a_field(save):
    for text, n_fields in (("1\t0\t1\t1\t\n1\t5\t6\t1\t0.5\n", 5), ("1\t0\t1\t0.5\t\n1\t5\t6\t0.5\t\n", 4)):
        assert len(bed_layout(File.at(save("a.bed", text)), 4, "a posterior").names) == n_fields


GENES = {
    "GENCODE": """##description: evidence-based annotation of the human genome (GRCh38)
chr2|HAVANA|gene|100|900|.|+|.|gene_id "ENSG1.2"; gene_type "protein_coding"; gene_name "CTLA4";
chr2|HAVANA|exon|100|200|.|+|.|gene_id "ENSG1.2"; gene_type "protein_coding"; gene_name "CTLA4";
chr2|HAVANA|gene|950|990|.|+|.|gene_id "ENSG2.1"; gene_type "lncRNA"; gene_name "LINC1";""",
    "Ensembl GFF3": """##gff-version 3
#!genome-build GRCh38.p14
2|GRCh38|chromosome|1|242193529|.|.|.|ID=chromosome:2;Alias=CM000664.2
###
2|ensembl_havana|gene|100|900|.|+|.|ID=gene:ENSG1;Name=CTLA4;biotype=protein_coding;gene_id=ENSG1
2|ensembl_havana|mRNA|100|900|.|+|.|ID=transcript:ENST1;Parent=gene:ENSG1;Name=CTLA4-201;biotype=protein_coding
2|havana|ncRNA_gene|950|990|.|+|.|ID=gene:ENSG2;Name=LINC1;biotype=lncRNA;gene_id=ENSG2""",
    "RefSeq GTF": """#gtf-version 2.2
NC_000002.12|BestRefSeq%2CGnomon|gene|100|900|.|+|.|gene_id "CTLA4"; gene "CTLA4"; gene_biotype "protein_coding";
NC_000002.12|BestRefSeq|gene|950|990|.|+|.|gene_id "LINC1"; gene "LINC1"; gene_biotype "lncRNA";
NT_187361.1|BestRefSeq|gene|1|9|.|+|.|gene_id "X_1"; gene "X"; gene_biotype "protein_coding";""",
}


@pytest.mark.parametrize("source", GENES)
def test_genes_come_with_symbols_and_a_build(save, source):
    genes = read_genes(File.at(save("genes.txt", GENES[source].replace("|", "\t"))), HUMAN).regions
    assert (genes.rows.drop("strand").rows(), genes.build.name) == ([(2, 100, 900, "CTLA4")], "GRCh38")


CATALOG = """DATE ADDED TO CATALOG|DISEASE/TRAIT|REGION|CHR_ID|CHR_POS|MAPPED_GENE|SNPS|P-VALUE
2019-01-01|Type "1 diabetes|2q33|2|101|CTLA4|rs1|1E-9
2019-01-01|Height||||||2E-9
2019-01-01|Height|Xp1|X x 3|7 x 9|A x B|rs2 x rs3|2E-9
"""


@pytest.mark.parametrize(
    ("text", "regions"),
    [
        ("chr2|100|900|CTLA4\n", [(2, 101, 900)]),
        ("CHR,Start,End,Locus\n2,101,900,CTLA4\n", [(2, 101, 900)]),
        ("#chrom|chromStart|chromEnd\nchr2|100|900\n", [(2, 101, 900)]),
        ("SNP CHR BP 2019\nrs1 2 101 yes\n", [(2, 101, 101)]),
        ("SNP chr_pos chr\nrs1 2:101 2\n", [(2, 101, 101)]),
        (CATALOG, [(2, 101, 101), (23, 7, 7), (3, 9, 9)]),
    ],
)
def test_known_loci_in_each_form(save, text, regions):
    known = read_known_loci(File.at(save("known.txt", text.replace("|", "\t"))), HUMAN)
    assert known.rows.select("chrom", "start", "end").rows() == regions
    assert (known.rows["name"][0] == "CTLA4") == text.endswith("CTLA4\n")
    assert bool(known.notes) == (known.build.name == "GRCh38") == (text == CATALOG)


@pytest.mark.parametrize(("n_rows", "told"), [(1, "1 row of .* was not used"), (2, "2 rows of .* were not used")])
def test_known_loci_that_have_no_place_are_counted(save, n_rows, told):
    known = read_known_loci(File.at(save("known.bed", "chr2 100 101\n" + "chrUn_1 4 5\n" * n_rows)), HUMAN)
    assert re.match(told, *known.notes)


@pytest.mark.parametrize("text", ["start,end,locus\n1,9,A\n", "chr,gene\n1,A\n"])
def test_advice_on_known_loci_does_not_name_a_flag_of_the_gwas(save, text):
    with pytest.raises(InputError, match="Call its columns chr and pos") as refusal:
        read_known_loci(File.at(save("known.csv", text)), HUMAN)
    assert "--column" not in str(refusal.value)


def test_copies_of_a_gene_far_apart_stay_apart(save):
    spans = [(1000, 1100), (5000, 5100), (90_000_000, 90_000_100)]
    text = "".join(f'chr1\tx\texon\t{start}\t{end}\t.\t+\t.\tgene_id "MIR1";\n' for start, end in spans)
    assert read_genes(File.at(save("a.gtf", text)), HUMAN).regions.rows.select("start", "end").rows() == [
        (1000, 5100),
        spans[2],
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('"","seqnames","start","end"\n"2","1",300,400\n', "without row names"),
        ('"seqnames" "start" "end"\n"2" "1" 300 400\n', "without row names"),
        ("chr1 0 100 Active Promoter\n", "hold a space"),
        ("chr1 0 100 Quiet\nchr1 100 200 Active Promoter\n", "line 2: found 5 fields"),
        ("chr1\t30.000\t40.000\tA\n", "'30.000', is not a whole number"),
        ("chr1\t0\t100\t\nchr1\t100\t200\tA\n", "line 1: this row is malformed"),
        ("chr1\t0\t100\t\nchr1\t100\t200\t\n", "no BED rows with 4 or more fields"),
        ("chr1\t0\t100\tA\nchr1\t\t200\tA\n", "line 2: the start is empty"),
    ],
)
def test_intervals_that_would_be_misread_are_refused(save, text, cause):
    with pytest.raises(InputError, match=cause):
        read_intervals(File.at(save("a.bed", text)), "segments", HUMAN)


def counts(save, text="chr start end score s1 s2 s3\n1 0 9 1000 1 20 300\n"):
    return read_count_table(File.at(save("counts.txt", text)), HUMAN)


def test_the_columns_of_a_table_of_counts(save):
    assert counts(save).samples == ["s1", "s2", "s3"]
    assert counts(save, "Geneid Chr Start End Strand Length a\np1 1 11 20 + 10 7\n").peaks["start"].item() == 10
    for text, cause in (("chr start end GC\n1 0 9 70\n", "rename it"), ("chr start end a\n1 9 5 1\n", "a later end")):
        with pytest.raises(InputError, match=cause):
            counts(save, text)


@pytest.mark.parametrize(
    "text",
    [
        "s1\t\ns2\tT cell\ns3\tT cell\n",
        "label,sample\nNA,s1\nT cell,s2\nT cell,s3\n",
        '"","sample","label"\n"1","s2","T cell"\n"2","s3","T cell"\n',
        "barcode,is_cell,cell_type\ns1,0,NA\ns2,1,T cell\ns3,1,T cell\n",
    ],
)
def test_labels_as_people_save_them(save, text):
    pooled, n_unlabelled = pool(counts(save), File.at(save("labels.txt", text)))
    assert (pooled.samples, pooled.counts.tolist(), n_unlabelled) == (["T cell"], [[320]], 1)


@pytest.mark.parametrize("text", ["s1 T cell\ns2 T reg\n", "s1 B\ns2 T reg\n"])
def test_labels_are_not_cut_at_a_space(save, text):
    with pytest.raises(InputError, match=r"labels\.txt.*(fields|space|tab)"):
        pool(counts(save), File.at(save("labels.txt", text)))


@pytest.mark.parametrize("blank", [" ", "\N{NO-BREAK SPACE}", "\N{NARROW NO-BREAK SPACE}", "'"])
def test_blanks_between_thousands_neither_split_nor_lose_a_number(save, blank):
    text = "chr1\t1_200\t1_500\t7_993\nchr1\t2_100\t2_900\t12\n".replace("_", blank)
    bounds, values = read_intervals(File.at(save("a.bedGraph", text)), "signal", HUMAN).by_chromosome[1]
    assert (bounds.tolist(), values.tolist()) == ([1200, 1500, 2100, 2900], [7993, 12])


def test_counts_that_may_have_points_between_thousands_are_refused(save):
    with pytest.raises(InputError, match=r"column a: the mark in 2\.610 could group thousands"):
        counts(save, "peak;a\nchr1:0-9;2.610\nchr1:20-29;715\n")
    for cells in ((2.615, 715.125), (2.615, 715, 1.5), (2.615, 0)):
        text = "peak;a\n" + "".join(f"chr1:0-9;{cell}\n" for cell in cells)
        assert counts(save, text).counts.ravel().tolist() == list(cells)


@pytest.mark.parametrize("negative", ["(0.25)", "0.25-"])
def test_negatives_as_accountants_write_them_are_not_taken_for_missing(save, negative):
    file = File.at(save("a.bedGraph", f"chr1\t0\t9\t0.5\nchr1\t9\t20\t{negative}\n"))
    with pytest.raises(InputError, match=r"field 4: .* may be a negative number"):
        read_intervals(file, "signal", HUMAN)
    assert len(read_intervals(file, "peaks", HUMAN).by_chromosome[1][1]) == 2


@pytest.mark.parametrize(
    "text",
    [
        '"T cell" "1"\n"chr1:100-200" 3 40\n"chrX:300-400" 5 60\n',
        "T cell\t1\nchr1-100-200\t3\t40\nchrX-300-400\t5\t60\n",
        '"","T cell","1"\n"chr1:100-200",3,40\n"chrX:300-400",5,60\n',
        "Counts,,\n,T cell,1\nchr1_100_200,3,40\nchrX_300_400,5,60\n",
    ],
)
def test_counts_with_the_peaks_as_row_names(save, text):
    read = counts(save, text)
    assert read.peaks.select("chrom", "start", "end").rows() == [(1, 100, 200), (23, 300, 400)]
    assert (read.samples, read.counts.tolist()) == (["T cell", "1"], [[3, 40], [5, 60]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("chr1:100-200 3 40\nchr1:300-400 5 60\n", "no header with chr, start and end"),
        ("a b\n1 3 40\n2 5 60\n", "line 2: a peak needs a chromosome"),
        ("peak a remarks\nchr1:100-200 3 checked\n", "line 2: the column remarks has no count"),
        ("peak a b\nchr1:100-200 3 4\nchr1:300-400 -1 4\n", "line 3: the column a has no count"),
    ],
)
def test_a_faulty_table_of_counts_is_refused_with_the_cause(save, text, cause):
    with pytest.raises(InputError, match=cause):
        counts(save, text)


@pytest.mark.parametrize(("stated", "kind"), [("narrowPeak", "peaks"), ("broadPeak", "peaks"), ("bedGraph", "signal")])
def test_a_sheets_type_may_be_a_file_format(save, stated, kind):
    file = File.at(save("a.txt", "chr1\t10\t20\t5\n"))
    (source,) = find_sources({}, File.at(save("sheet.csv", f"file,cell_type,type\na.txt,T cell,{stated}\n")))
    assert (source.kind, source.files, source.cell_type) == (kind, (file,), "T cell")


@pytest.mark.bigwig
def test_a_bigwigs_cell_means_count_the_bases_between_its_intervals_as_0(tmp_path):
    write_bigwig(tmp_path / "t.bw", {"chr1": 60_000}, [("chr1", 1000, 3000, 2.0), ("chr1", 25_000, 45_000, 1.0)])
    with bigwig.open_bigwig(File.at(tmp_path / "t.bw"), HUMAN) as reader:
        assert reader.means(1, 10_000, 7).tolist() == pytest.approx([0.4, 0, 0.5, 1, 0.5, 0, 0])
        assert reader.means(2, 10_000, 7) is None
