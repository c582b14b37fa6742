from demur.accounts.sign_in import host_administrator
from demur.audit.queued_checks import request_check
from demur.audit.requests import CheckSpec
from demur.audit.verifications import verify_run


def furnish(member):
    verify_run(member, 1)
    request_check(host_administrator(member.db), CheckSpec())
