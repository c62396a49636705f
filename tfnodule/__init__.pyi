from . import models as models
from . import records as records
from . import settings as settings
from .errors import InputError as InputError
from .inference.model import load as load
from .scans.read import read_scan as read_scan
from .scans.scan import Scan as Scan
from .training.adopting import save_run as save_run

__version__: str
