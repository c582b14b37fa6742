from demur.accounts.sign_in import host_administrator
from demur.erasure.erasing import erase
from demur.erasure.requests import ErasureSpec
from tests.support.world import PRIVATE


def furnish(member):
    """Case c240 has no label, so no snapshot holds it."""
    spec = ErasureSpec(deployment=1, ids=["c240"], reason=PRIVATE)
    erase(host_administrator(member.db), spec)
