"""A row number names an item only within its file."""

import shlex

import judgekit
from tests.support.direct import DirectEndpoint
from tests.support.project import sums
from tests.support.scoring import RUBRIC


def scored(name, with_ids=False):
    table = sums(10).assign(judge="pass", output=name, id=range(1, 11))
    table.drop(columns=["human"] if with_ids else ["human", "id"]).to_csv(name, index=False)
    return judgekit.score(name, uncalibrated=True, report=False)


def having_row_5(*results):
    return ["5" in set(result.scores()["id"]) for result in results]


def test_a_row_number_is_forgotten_only_in_the_file_that_is_named(cli):
    runs = [scored("billing.csv"), scored("billing.csv"), scored("shipping.csv")]
    refused = cli("runs", "forget", "--item", 5)
    assert (refused.code, having_row_5(*runs)) == (2, [True, True, True])
    command = refused.err.partition("billing.csv: judgekit ")[2].splitlines()[0]
    forgotten = cli(*shlex.split(command))
    assert (forgotten.code, having_row_5(*runs)) == (0, [False, False, True])
    assert "shipping.csv" in forgotten.out


def test_an_id_of_the_users_own_is_forgotten_in_every_file(cli):
    runs = [scored("old.csv", with_ids=True), scored("new.csv", with_ids=True)]
    assert cli("runs", "forget", "--item", 5).code == 0
    assert having_row_5(*runs) == [False, False]


def test_the_same_row_of_another_file_keeps_its_cached_reply(cli):
    with DirectEndpoint(lambda _: '{"reasoning": "Fine.", "verdict": "pass"}') as endpoint:

        def ask(name):
            sums(6)[["input"]].assign(output=name).to_csv(name, index=False)
            options = {"judge": "openai/j", "api_base": endpoint.url, "rubric": RUBRIC}
            before = len(endpoint.requests)
            run = judgekit.score(name, uncalibrated=True, report=False, **options).run
            return run, len(endpoint.requests) - before

        (billing, _), _ = ask("billing.csv"), ask("shipping.csv")
        assert cli("runs", "forget", billing, "--item", 5, "--json").json["replies"] == 1
        assert (ask("shipping.csv")[1], ask("billing.csv")[1]) == (0, 1)
