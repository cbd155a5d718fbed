"""What providers' statuses, codes and words mean. These files are data; `classify` ranks them.

Each phrase is an idea, not one provider's sentence. `table` says how to write one.
"""

from . import absences, access, chinese, filters, last_resort, limits, misplaced, sizes
from .table import Phrases

OVERRIDES = Phrases(*limits.OVERRIDES)
CAUSES = Phrases(*filters.FILTERS, *limits.LIMITS, *sizes.SIZES, *access.ACCESS, *absences.ABSENCES)
CHINESE = Phrases(*chinese.CHINESE)
MISPLACED = Phrases(*misplaced.MISPLACED)
LAST_RESORT = Phrases(*last_resort.LAST_RESORT)
