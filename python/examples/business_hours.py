"""An allow list that holds only in business hours. The clock is set, to show a Monday noon and a Saturday noon."""

from datetime import datetime
from functools import partial

import scripted

import sayso
from sayso.aisuite import GatePolicy
from sayso.policies import AllOf, AllowList, TimeWindow


def send_email() -> str:
    """Send a mail."""
    return "send_email ran"


def issue_refund() -> str:
    """Refund an order."""
    return "issue_refund ran"


office = AllOf(TimeWindow("09:00-17:00", "Europe/Berlin", days="mon-fri"), AllowList(["search_*", "send_email"]))
for noon in ["2026-01-05T12:00+01:00", "2026-01-10T12:00+01:00"]:
    gate = sayso.Gate(model="none", policies=[office], clock=partial(datetime.fromisoformat, noon))
    scripted.run(GatePolicy(gate), [send_email, issue_refund], ("send_email", {}), ("issue_refund", {}))
