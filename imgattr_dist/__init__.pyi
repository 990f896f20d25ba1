from .errors import InputError as InputError, JobError as JobError
from .version import __version__ as __version__
from .workflows.extract import extract as extract, measure as measure
from .workflows.recommend import fit_recommender as fit_recommender, recommend as recommend
from .workflows.score import explain as explain, load_model as load_model, score as score
from .workflows.similar import similar as similar
from .workflows.study import study as study
from .workflows.table import export as export, read_table as read_table
from .workflows.train import train as train
