from .errors import InputError as InputError, JobError as JobError
from .version import __version__ as __version__
from .workflows.audit import audit as audit
from .workflows.extract import extract as extract, measure as measure
from .workflows.pick import pick as pick
from .workflows.recommend import fit_recommender as fit_recommender, recommend as recommend
from .workflows.score import explain as explain, score as score
from .workflows.scorer import Scorer as Scorer
from .workflows.scoring_inputs import load_model as load_model
from .workflows.similar import similar as similar
from .workflows.study import study as study
from .workflows.table import export as export, read_table as read_table
from .workflows.train import train as train
