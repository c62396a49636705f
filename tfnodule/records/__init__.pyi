from .datasets import dataset as dataset
from .record_set import RecordSet as RecordSet
