"""Each check of the job benchmark can pass, and can fail."""

import pytest

from scripts.benchmarks.jobs.catalog import all_jobs


@pytest.mark.parametrize("job", all_jobs().values(), ids=all_jobs())
def test_a_job_is_done_by_its_right_script_and_not_by_its_wrong_one(job, api, site):
    right, wrong = job(api, site).run("right"), job(api, site).run("wrong")
    assert not right.fault, right.transcript
    assert right.rounds >= 2 and right.tokens_in > right.tokens_out > 0 and right.dollars > 0
    # It is the check that refuses, and no accident on the way.
    assert wrong.fault and not wrong.fault.startswith("A turn ended"), wrong.transcript
