"""At most two mails a minute, and refunds of 500 a day."""

from datetime import timedelta

import scripted

import sayso
from sayso.aisuite import GatePolicy
from sayso.policies import RateLimit


def send_email(to: str) -> str:
    """Send a mail."""
    return "send_email ran"


def issue_refund(amount: float) -> str:
    """Refund an order."""
    return "issue_refund ran"


mail = RateLimit("mail", calls=2, per=timedelta(minutes=1)).for_tools("send_email")
money = RateLimit("refunds", sum="amount", max=500, per=timedelta(days=1)).for_tools("issue_refund")
gate = sayso.Gate(model="none", policies=[mail, money])
mails = [("send_email", {"to": "team@example.com"})] * 3
refunds = [("issue_refund", {"amount": amount}) for amount in (300, 300, 200)]
scripted.run(GatePolicy(gate), [send_email, issue_refund], *mails, *refunds)
