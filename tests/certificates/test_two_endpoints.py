"""One name on two servers is two judges, each with a certificate of its own."""

import judgekit
from tests.support.endpoint import Endpoint
from tests.support.project import lenient, over_http, right, sums, write_sums


def test_drift_under_one_certificate_leaves_the_other_standing():
    folder, outputs = write_sums(count=45), sums(3, first=900).drop(columns="human")
    options = {"judge": "openai/judge", "baseline_runs": 1, "report": False}
    with Endpoint(over_http(right)) as production, Endpoint(over_http(right)) as staging:
        kept, lost = (
            judgekit.validate(folder, api_base=server.url, name=name, **options).certificate
            for name, server in (("production", production), ("staging", staging))
        )
        staging.script = over_http(lenient)
        assert judgekit.audit(lost, report=False).decision == "drift"
        scored = [judgekit.score(outputs, certificate=each, report=False) for each in (kept, lost)]
    assert [each.decision for each in scored] == ["scored", "refused"]
