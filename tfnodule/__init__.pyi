from . import models as models
from . import records as records
from .errors import InputError as InputError
from .inference.model import load as load
from .scans.read import read_scan as read_scan
from .scans.scan import Scan as Scan

__version__: str
