"""Cuts big files into pieces that any worker can read.

for split in splitplan.plan("orders.csv.gz", tasks=64, records={"format": "csv", "header": True}):
    for file in split.open():
        ...
"""

from splitplan._errors import PlanWarning, SplitplanError
from splitplan._plan import Plan, job, plan
from splitplan._range import Range
from splitplan._split import Split

__all__ = ["Plan", "PlanWarning", "Range", "Split", "SplitplanError", "job", "plan"]
