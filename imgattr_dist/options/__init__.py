"""Each command's options, declared once. The command line, the job file and the Python signature follow from them.

Code at any layer reads these objects directly, so a new option is never copied from one class to another.
Nothing here may import a heavy library: `imgattr --help` loads all of it.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, field
from typing import Annotated

from imgattr_dist.errors import InputError
from imgattr_dist.options import types
from imgattr_dist.options.fields import Options
from imgattr_dist.options.thresholds import Thresholds
from imgattr_dist.options.types import Flag
from imgattr_dist.progress import no_progress
from imgattr_dist.storage.objects import Access


class ComputeOptions(Options):
    """Where images are measured."""

    _: KW_ONLY
    engine: Annotated[str, types.one_of("engine", "dask", "spark", "inline")] | None = None
    """dask, spark or inline (default: dask, or spark under spark-submit)"""
    workers: types.Count | None = None
    """local workers (default: as cores and memory allow)"""
    address: Annotated[str, Flag("URL")] | None = None
    """a Dask scheduler or a Spark master, instead of local workers"""
    progress: types.OnProgress = no_progress

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.engine == "inline" and self.address:
            raise InputError("--address needs --engine dask or --engine spark")


class AccessOptions(Options):
    """How the images' bucket is reached."""

    _: KW_ONLY
    images_profile: Annotated[str, Flag("NAME")] | None = None
    """the AWS profile for IMAGES, if it has other keys than the rest"""
    images_endpoint: Annotated[str, types.endpoint, Flag("URL")] | None = None
    """the S3 endpoint of IMAGES, if it has its own"""
    images_public: bool = False
    """read IMAGES with no keys"""
    requester_pays: bool = False
    """agree to pay for reading IMAGES"""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.images_public and self.requester_pays:
            raise InputError("--requester-pays needs keys, so it does not go with --images-public")

    @property
    def access(self) -> Access:
        return Access(self.images_profile, self.images_endpoint, self.images_public, self.requester_pays)


class SourceOptions(AccessOptions, ComputeOptions):
    """Which images are meant."""

    _: KW_ONLY
    manifest: types.File | None = None
    """take the images from this CSV, Parquet, folder of them or S3 Inventory, in place of a listing"""
    manifest_columns: types.ManifestColumns = field(default_factory=dict)
    """name the manifest's column of image, category, etag, size or time, as in image=photo_url"""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.manifest == "":
            raise InputError("--manifest is empty")
        if self.manifest_columns and not self.manifest:
            raise InputError("--manifest-column needs --manifest")


class ExtractOptions(SourceOptions):
    """Measure new and changed images into a table."""

    images: types.Place
    store: types.Place
    _: KW_ONLY
    families: types.Names = ()
    """what to bring up to date; 'pixel' needs no model"""
    categories: types.Categories = ()
    """touch only this category"""
    rebuild: bool = False
    """measure again even what has not changed"""
    dry_run: bool = False
    """show the work and its time, and write nothing"""
    category_depth: Annotated[types.Number, types.at_least(0)] | None = None
    """how many folders make a category (default: 1)"""
    allow_removals: bool = False
    """accept other IMAGES, or the loss of most of them"""
    max_failures: Annotated[float, types.share, Flag("SHARE")] = 0.1
    """the share of the images that may fail"""
    settings: types.Settings = field(default_factory=dict)
    """a family's setting, such as content.detector=FOLDER"""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.manifest:
            object.__setattr__(self, "categories", types.folder_names(self.categories))


class ExportOptions(Options):
    """Write the table as one .parquet or .csv file."""

    store: types.Place
    out: types.Place
    _: KW_ONLY
    concepts: types.File | None = None
    """add a column for each phrase in FILE, one a line"""
    categories: types.Categories = ()
    """only this category"""


class AttributesOptions(Options):
    """List the attributes and what they mean."""

    families: types.Names = ()
    """only these"""


class StatusOptions(Options):
    """Describe a store's current snapshot."""

    store: types.Place


class ErrorsOptions(StatusOptions):
    """List the images that could not be read, and why."""


class RollbackOptions(StatusOptions):
    """Make the previous snapshot current again."""

    to: types.Number | None = None
    """this snapshot instead"""


class GcOptions(StatusOptions):
    """Remove old snapshots and leftovers."""

    keep: types.Count = 3
    """snapshots to keep"""
    dry_run: bool = False
    """count, and remove nothing"""


class DoctorOptions(AccessOptions):
    """Check this machine, and access to some locations. The options for IMAGES concern the first."""

    locations: Annotated[Sequence[types.Place], Flag("LOCATION", "locations", repeated=True)] = ()
    families: types.Names = ()
    """try these, fetching their models (default: pixel)"""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.access != Access() and not self.locations:
            raise InputError("the options for IMAGES need a location: give IMAGES first")


class AuditOptions(Options):
    """Find broken photos and duplicates, with no labels."""

    store: types.Place
    out: types.Place
    _: KW_ONLY
    thresholds: Thresholds = field(default_factory=dict)
    """where a fault begins, such as dark=0.3"""
    categories: types.Categories = ()
    """only this category"""
    progress: types.OnProgress = no_progress


class JobOptions(Options):
    """Extract, audit, train, score and pick from a TOML job file."""

    job: types.Place
    dry_run: bool = False
    """check the file and show the extraction's work"""
    progress: types.OnProgress = no_progress


class TrainOptions(Options):
    """Learn what goes with a target; write drivers, a report and a model."""

    store: types.Place
    labels: types.Rows
    run: types.Place
    _: KW_ONLY
    target: types.ColumnName | None = None
    """numbers, classes, a rate as clicks/impressions, or several columns of votes as a,b,c"""
    pairs: types.Pair = ()
    """in place of --target: the two images of each vote"""
    group: types.ColumnName | None = None
    """images that share this stay in one fold, and are also compared with each other"""
    within: types.ColumnName | None = None
    """compare only images that share this, such as a listing or an A/B test"""
    time: types.ColumnName | None = None
    """hold the period equal, and say what changed in the latest"""
    category_column: types.ColumnName | None = None
    """each image's category (default: the sheet's `category`, else the table's)"""
    controls: Annotated[types.Several, Flag("COLUMN", "--control", repeated=True)] = ()
    """account for this, as for category"""
    weight: types.ColumnName | None = None
    """the impressions or votes behind each row"""
    key: types.ColumnName = "image"
    """the column that names the image"""
    key_pattern: types.Pattern | None = None
    """draws the key out of each image's path"""
    families: types.Names = ()
    """learn from these only"""
    concepts: types.File | None = None
    """add an attribute for each phrase in FILE, one a line"""
    points: types.File | None = None
    """clicks or fixations (image, viewer, order, x, y) that weight the grid"""
    models: types.Names = ()
    """compare these only, such as lasso,lassonet,forest"""
    drop_outliers: bool = False
    """set aside badly fitting rows, in training folds only"""
    classes: Annotated[types.Number, types.at_least(2)] = 2
    """cut a numeric target into this many"""
    folds: Annotated[types.Number, types.at_least(2)] = 5
    """folds of the cross-validation"""
    repeats: types.Count = 1
    """how often to repeat it, on other folds"""
    seed: types.Seed = 0
    """fixes every random draw"""
    thresholds: Thresholds = field(default_factory=dict)
    """where a fault begins, as in audit; the run keeps these for scoring"""
    note: Annotated[str, types.PYTHON_ONLY] = ""
    """shown at the top of the report"""
    progress: types.OnProgress = no_progress

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.target is None) != bool(self.pairs):
            raise InputError("give either --target COLUMN or --pairs WINNER,LOSER")
        if not ((self.pairs or (self.target or "").strip()) and self.key.strip()):
            raise InputError("--target and --key must each name a column")
        if self.pairs and len(self.pairs) != 2:
            raise InputError("--pairs takes two different columns, as WINNER,LOSER")
        if self.pairs and (self.within or self.time or self.controls):
            raise InputError("a vote already compares like with like: --pairs takes no --within, --time or --control")
        if self.points and (self.within or self.pairs):
            raise InputError("--points goes with neither --within nor --pairs")
        if self.points and self.concepts:
            raise InputError("--points compares models of the grid alone, so it does not go with --concepts")


class StudyOptions(TrainOptions):
    """Run the published protocol, without and with content attributes."""


class ScoringOptions(SourceOptions):
    """What the commands that apply a saved run to many images share."""

    run: types.Place
    images: types.Images
    out: Annotated[types.Place | None, Flag("OUT", "out")] = None
    _: KW_ONLY
    category: Annotated[types.Text, Flag("NAME")] | None = None
    """the category of all these images (default: their folder)"""
    sheet: Annotated[types.Rows, Flag("FILE")] | None = None
    """a sheet with a row for each image, which may give its category"""
    key: types.ColumnName = "image"
    """the sheet's column that names the image"""
    category_column: types.ColumnName | None = None
    """the sheet's column of categories (default: category)"""
    settings: types.Settings = field(default_factory=dict)
    """a family's setting, such as content.detector=FOLDER"""
    thresholds: Thresholds = field(default_factory=dict)
    """where a fault begins, as in audit (default: the run's)"""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.category_column and self.sheet is None:
            raise InputError("--category-column needs --sheet")


class ScoreOptions(ScoringOptions):
    """Rank a folder, a prefix, a store or one file with a saved run."""

    _: KW_ONLY
    best: Annotated[str, Flag("CLASS")] | None = None
    """for classes or shares: the one to put first, and to score by"""
    key_pattern: types.Pattern | None = None
    """images whose paths give one key get one score, as the photos of a house do"""
    points: types.File | None = None
    """clicks on these images, for a run trained with --points"""


class PickOptions(ScoringOptions):
    """Rank the photos of each listing, with its cover first."""

    _: KW_ONLY
    key_pattern: types.Pattern | None = None
    """draws the listing out of each image's path"""
    within: types.ColumnName | None = None
    """or else: the sheet's column that names the listing"""
    best: Annotated[str, Flag("CLASS")] | None = None
    """the class or share to pick for; for a number, low or high"""

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.key_pattern) == bool(self.within) or (self.within and self.sheet is None):
            raise InputError("say which photos belong together: give --key-pattern, or else --sheet and --within")


class ExplainOptions(Options):
    """Show where one image stands on each driver, and what goes with a higher score."""

    run: types.Place
    image: types.Image
    """a file, or a key of the store"""
    _: KW_ONLY
    best: Annotated[str, Flag("CLASS")] | None = None
    """the class or share to advise towards; for a number, low or high"""
    category: Annotated[types.Text, Flag("NAME")] | None = None
    """the image's category (default: its folder)"""
    store: types.Place | None = None
    """look IMAGE up in this store (default: the one that the run learned from)"""
    settings: types.Settings = field(default_factory=dict)
    """a family's setting, such as content.detector=FOLDER"""


class DemoOptions(Options):
    """Run the whole job on synthetic images."""

    out: types.Place
    progress: types.OnProgress = no_progress


class SimilarOptions(Options):
    """Find images like an image, its clicked parts or a phrase."""

    store: types.Place
    image: Annotated[types.Place | None, Flag("[IMAGE]", "image", optional=True)] = None
    """an image of the store, a file or an s3:// URL"""
    _: KW_ONLY
    at: Annotated[Sequence[types.Point], Flag("X,Y", repeated=True)] = ()
    """a click, in fractions from the top left; up to 5"""
    whole: bool = False
    """match the clicked parts with whole images, not with their best cell"""
    text: Annotated[str, Flag("PHRASE")] | None = None
    """search by phrase instead"""
    by: Annotated[str, types.one_of("--by", "embedding", "grid", "attributes"), Flag("NAME")] | None = None
    """embedding, grid or attributes (default: the first that the store has)"""
    top: types.Count = 10
    """how many images to list"""
    page: types.File | None = None
    """also write the results as an HTML page of thumbnails"""
    settings: types.Settings = field(default_factory=dict)
    """a family's setting, such as embedding.model=FOLDER"""


class FitRecommenderOptions(Options):
    """Compare recommenders on purchases, and save DCFA."""

    store: types.Place
    events: types.Rows
    run: types.Place
    _: KW_ONLY
    split: Annotated[str, types.one_of("--split", "time", "random", "items"), Flag("KIND")] | None = None
    """test on the latest purchases (time, the default), random ones, or new items"""
    interval: Annotated[str, types.one_of("--interval", "season", "week", "month", "year"), Flag("KIND")] | None = None
    """week, month, year or season (default: the best on validation data)"""
    families: types.Names = ()
    """learn from these only"""
    user_column: types.ColumnName = "user"
    """the column that names the buyer"""
    key: types.ColumnName = "image"
    """the column that names the image"""
    time_column: types.ColumnName | None = None
    """the time of the purchase (default: timestamp, if there is one)"""
    seed: types.Seed = 0
    """fixes every random draw"""
    progress: types.OnProgress = no_progress


class RecommendOptions(Options):
    """List the best images for one user or for all."""

    run: types.Place
    user: types.Text | None = None
    """whose list to give (default: every user's)"""
    _: KW_ONLY
    at: Annotated[types.Text, Flag("DATE")] | None = None
    """when the list is for (default: the time of the last purchase)"""
    top: types.Count = 10
    """how many images to list for each user"""
    new: bool = False
    """only images that nobody has bought"""
    store: types.Place | None = None
    """choose among the images that this store holds now"""
    out: types.File | None = None
    """write the lists as CSV"""
