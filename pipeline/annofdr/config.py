"""A run's settings, from flags, keyword arguments or a YAML file."""

import difflib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from annofdr.builds import SPELLINGS
from annofdr.errors import InputError, without_secrets
from annofdr.genome import is_human
from annofdr.settings_file import read_settings


def as_texts(value: Any) -> list[str]:
    return [] if value is None else [str(item) for item in (value if isinstance(value, list | tuple) else [value])]


def parse_roles(value: Any) -> dict[str, str]:
    if isinstance(value, Mapping):
        return {role: "" if name is None else str(name) for role, name in value.items()}
    if not all("=" in pair for pair in as_texts(value)):
        raise InputError("a column is named as ROLE=NAME, such as p=P_BOLT_LMM")
    return dict(pair.split("=", 1) for pair in as_texts(value))


def _as_build(value: Any) -> Any:
    return next((name for name, words in SPELLINGS.items() if str(value).lower() in (*words, name[-2:])), value)


def _as_species(value: Any) -> Any:
    return "human" if is_human(str(value)) else value


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it must be one line of text, since it goes into a job script")
    return text


def _one_word(text: str) -> str:
    if not re.fullmatch(r"[\w.,:@/+*%-]+", text):
        raise ValueError("it may hold only letters, digits and .,:@/+*%-, since it goes into a job script")
    return text


def _an_amount(text: str) -> str:
    if not re.fullmatch(r"(?i)\d+(\.\d+)? ?([kmgt]i?b?|b)?", text):
        raise ValueError("it must be an amount such as 8GiB")
    return text


Texts = Annotated[list[str], BeforeValidator(as_texts)]
Location = Annotated[str, BeforeValidator(str), Field(min_length=1)]
Roles = Annotated[dict[str, str], BeforeValidator(parse_roles)]
Line = Annotated[str, AfterValidator(_one_line)]
Word = Annotated[str, AfterValidator(_one_word)]
Probability = Annotated[float, Field(gt=0, lt=1)]
LowerCase = BeforeValidator(lambda value: str(value).lower())

LOOPBACK = "127.0.0.1"
PATH_KEYS = (
    "gwas", "out", "segments", "peaks", "signal", "annot", "sheet", "trait", "ld", "chain", "reuse", "genes",
    "known_loci",
)  # fmt: skip
UNRECORDED = {"cluster", "scheduler", "batch", "overwrite"}
"""These say how a run was made, not what it is, so they are not kept with it."""
ANNOTATION_KEYS = ("segments", "peaks", "signal", "annot", "sheet")


class Cluster(BaseModel):
    """Where tasks run. The default is threads of this process."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Annotated[Literal["local", "slurm", "pbs", "sge", "lsf"], LowerCase] = "local"
    workers: int | None = Field(default=None, ge=1)
    """Worker processes, or queue jobs."""
    max_workers: int | None = Field(default=None, ge=1)
    """Grow to this many jobs while there is work for them."""
    cores: int | None = Field(default=None, ge=1)
    """Threads of each worker."""
    memory: Annotated[str, AfterValidator(_an_amount)] | None = None
    """Of each worker, such as 4GiB."""
    queue: Word | None = None
    account: Word | None = None
    walltime: Word = "02:00:00"
    interface: Word | None = None
    host: Word | None = None
    """The address that the scheduler and the workers listen on, where `interface` does not serve."""
    directives: Annotated[list[Line], BeforeValidator(as_texts)] = []
    prologue: Texts = []
    """Lines of shell, which is the one setting that may hold any."""
    tls: bool = True


class Config(BaseModel):
    """The keys of a configuration file. docs/configuration.md says what each does."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    gwas: Texts = []
    out: Location
    batch: dict[str, Texts] = {}
    segments: Texts = []
    peaks: Texts = []
    signal: Texts = []
    annot: Texts = []
    sheet: Location | None = None
    covariate: Texts = []
    trait: Texts = []
    ld: Texts = []
    column: Roles = {}
    trait_column: Roles = {}
    species: Annotated[Line | None, BeforeValidator(_as_species)] = None
    build: Annotated[Literal["NCBI36", "GRCh37", "GRCh38"] | None, BeforeValidator(_as_build)] = None
    chain: Location | None = None
    reuse: Texts = []

    estimator: Annotated[Literal["local", "empirical"], LowerCase] = "local"
    components: int | None = Field(default=None, ge=0, le=200)
    scale: bool = True
    compare_scaling: bool = False
    train_on_mhc: bool = False
    tagging: bool = True

    threshold: Probability = 5e-8
    fdr: Probability | None = None
    locus_fdr: Probability | None = None
    clump_kb: float = Field(default=500, gt=0, le=10_000)
    clump_r2: Probability = 0.1
    genes: Location | None = None
    known_loci: Location | None = None

    overwrite: bool = False
    chunk_size: int = Field(default=2**18, ge=100, le=2**24)
    scheduler: str | None = None
    cluster: Cluster = Cluster()

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if bool(self.gwas) == bool(self.batch):
            raise ValueError("give either gwas, the summary statistics, or a batch of them")
        for name in self.batch:
            if not name or name[0] == "." or "/" in name or "\\" in name:
                raise ValueError(
                    f"the batch name {name!r} becomes a folder, so it cannot have a slash or begin with a dot"
                )
        if self.fdr and self.locus_fdr:
            raise ValueError("give either fdr, a level for SNPs, or locus_fdr, a level for loci")
        if self.scheduler and self.cluster != Cluster():
            raise ValueError("give either scheduler, an existing cluster, or cluster, a new one")
        return self

    @property
    def uses_tagging(self) -> bool:
        """With no components, annotations count only as the marks that `covariate` names."""
        return self.tagging and self.components != 0

    @classmethod
    def load(cls, file: str | Path | None = None, **settings: Any) -> "Config":
        """Validate a YAML file's keys, then `settings` over them. Paths in the file are relative to it."""
        written = read_settings(Path(file), (*PATH_KEYS, "batch")) if file else {}
        if isinstance(settings.get("cluster"), dict) and isinstance(written.get("cluster"), dict):
            settings["cluster"] = written["cluster"] | settings["cluster"]
        try:
            return cls.model_validate(written | settings)
        except ValidationError as error:
            problems = "; ".join(_explain(problem) for problem in error.errors())
            raise InputError(f"{f'In {file}' if file else 'In the settings'}: {problems}.") from None


def _explain(problem: Mapping[str, Any]) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        keys = (Cluster if key.startswith("cluster.") else Config).model_fields
        close = difflib.get_close_matches(str(problem["loc"][-1]), keys, 1)
        return f"there is no setting {key}" + (f" (did you mean {close[0]}?)" if close else "")
    if problem["type"] == "missing":
        return f"{key} is needed"
    if problem["input"] is None:
        return f"{key} is empty; give it a value or leave it out"
    message = problem["msg"].removeprefix("Value error, ")
    if problem.get("ctx") == {"lt": 1}:
        message += " (5% is written 0.05)"
    return (
        f"{key} is {without_secrets(problem['input'])[:200]!r}, but {message[0].lower()}{message[1:]}"
        if key
        else message
    )
