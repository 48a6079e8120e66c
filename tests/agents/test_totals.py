"""The meter against the server's bill, on the real CLIs."""

from tests.support.long_session import LongSession


def test_totals_equal_the_bill_through_subagents_btw_compaction_and_a_resume(lab, model):
    row = LongSession(lab, model, model.harness).run()
    assert (row["tokens"], row["estimated_usd"]) == (model.tokens(), 0)
