"""Every printed command parses back to the options that it was made from."""

import inspect
import json
import re
import shlex
from dataclasses import MISSING, replace
from pathlib import Path
from typing import get_args

import pandas as pd
import pytest
from typer.main import get_command

import judgekit
from judgekit import options
from judgekit.cli import app
from judgekit.cli.flags import read_flags
from judgekit.commands import parameters, record, restore, spell
from tests.support.project import sums, write_sums

JOBS = {kind.command: kind for kind in vars(options).values() if "command" in dir(kind)}
AWKWARD = 'it\'s a $HOME; "x" é'


def parse(line):
    program, *arguments = shlex.split(line)
    command, name = get_command(app), []
    while hasattr(command, "commands"):
        name.append(arguments.pop(0))
        command = command.commands[name[-1]]
    assert program == "judgekit"
    given = read_flags(JOBS[" ".join(name)], command.make_context(program, arguments).params)
    if name == ["audit"] and given.certificate[1:] and given.certificate[-1] != "b":
        return replace(given, certificate=given.certificate[:-1], dataset=given.certificate[-1])
    return given


def unusual(parameter):
    if parameter.form == "switch":
        return not parameter.default
    choices = [each for each in get_args(parameter.value_type) if each != parameter.default]
    value = choices[0] if choices else {int: 7, float: 0.1 + 0.2}.get(parameter.value_type, AWKWARD)
    return {"list": [value, "b"], "mapping": {"a b": value, "score": value}}.get(
        parameter.form, value
    )


@pytest.mark.parametrize("job", JOBS)
def test_every_option_of_every_job_survives_its_manifest_and_its_command(job):
    declared = [each for each in parameters(JOBS[job]) if not each.declared.transient]
    required = {each.name: unusual(each) for each in declared if each.default is MISSING}
    for given in (required, {each.name: unusual(each) for each in declared}):
        stored = json.loads(json.dumps(record(JOBS[job](**given))))
        assert {name: stored[name] for name in given} == given
        assert record(parse(spell(restore(JOBS[job], stored)))) == stored


@pytest.mark.parametrize("unnamed", [{"dataset": sums(3)}, {"human": ["-"]}, {"judge": len}])
def test_no_command_is_offered_for_a_value_without_a_name(unnamed):
    given = options.ValidateOptions(**unnamed)
    assert spell(given) is spell(restore(options.ValidateOptions, record(given))) is None


@pytest.mark.parametrize("job", ["validate", "improve", "audit", "score", "history", "load_judge"])
def test_python_explains_every_argument(job):
    function = getattr(judgekit, job)
    explained = re.findall(r"(?m)^    (\w+): \S", function.__doc__)
    assert sorted(explained) == sorted(inspect.signature(function).parameters)


@pytest.mark.parametrize(
    "arguments",
    [
        "score a.csv --against a.csv --against b.csv",
        "validate a.csv --name a --name=b",
        "labels sample a.csv --n 5 --n 6",
        "validate a.csv --min kappa=0.9 --min kappa=0.1",
        "score a.csv --max-drop 0.1 --max-drop score=0.2",
        "validate a.csv --column input=a --column input=b",
    ],
)
def test_a_value_that_is_given_twice_is_refused(arguments, cli):
    refused = cli(*arguments.split())
    assert (refused.code, "Keep one" in " ".join(refused.err.split())) == (2, True)


def printed(cli, line, code=0):
    """The options of each command that this one prints."""
    verbose = [] if re.match("labels s|history|init", line) else ["--verbose"]
    outcome = cli(*shlex.split(line), *verbose)
    assert outcome.code == code, outcome.out + outcome.err
    return [parse(each) for each in re.findall(r"(?m)^  (judgekit .*)$", outcome.out)]


def same(one, line):
    return record(one) == record(parse(f"judgekit {line}"))


@pytest.fixture
def partly_judged(cli):
    """A split dataset, a third of whose labelled items were never judged."""
    folder = write_sums(count=240)
    verdicts = sums(160)
    verdicts[["id"]].assign(label=verdicts["human"]).to_csv(folder / "judges.csv", index=False)
    assert cli("labels", "split", folder, "--dev", 0.4).code == 0
    return "sums --judge recorded/j --by parity --name mine --seed 3 --judged-only"


def test_the_step_after_dev_keeps_every_flag_and_passes(partly_judged, cli):
    (test,) = printed(cli, f"validate {partly_judged} --split dev")
    assert same(test, f"validate {partly_judged}")
    score, audit = printed(cli, spell(test).removeprefix("judgekit "))
    assert same(score, "score sums --certificate certificates/mine.json")
    assert same(audit, "audit certificates/mine.json --verdicts VERDICTS")


def test_improve_takes_the_flags_of_the_validation_that_failed(partly_judged, cli):
    verdicts = pd.read_csv("sums/judges.csv")  # bare verdicts can only be tuned as a panel
    pd.concat(verdicts.assign(judge=name) for name in "jk").to_csv("sums/judges.csv", index=False)
    strict = f"{partly_judged} --judge recorded/k --max tpr=0.1".replace("--name mine", "")
    (improve,) = printed(cli, f"validate {strict}", code=1)
    assert same(improve, f"improve {strict} --out sums-improved")
    assert cli(*f"improve {partly_judged} --out better".split()).code == 0


def test_the_renewal_after_drift_keeps_the_flags_of_the_certified_run(partly_judged, cli):
    printed(cli, f"validate {partly_judged} --min kappa=0.5")
    sums(160)[["id"]].assign(label="pass").to_csv("new.csv", index=False)
    (renewal,) = printed(cli, "audit certificates/mine.json --verdicts new.csv", code=1)
    flags = partly_judged.replace("mine", "certificates/mine.json")
    assert same(
        renewal, f"validate {flags} --min kappa=0.5 --verdicts new.csv --rubric sums/rubric.yaml"
    )


def test_a_certificate_cannot_put_trust_or_an_endpoint_into_a_command(partly_judged, cli):
    printed(cli, f"validate {partly_judged}")
    path = Path("certificates/mine.json")
    fields = json.loads(path.read_text())
    fields["options"] |= {"trust": True, "api_base": "http://127.0.0.1:1", "api_key_env": "KEY"}
    path.write_text(json.dumps(fields))
    sums(160)[["id"]].assign(label="pass").to_csv("new.csv", index=False)
    (renewal,) = printed(cli, f"audit {path} --verdicts new.csv", code=1)
    assert (renewal.trust, renewal.api_base, renewal.api_key_env) == (False, None, None)


def test_a_score_is_repeated_with_the_labels_of_its_sample(cli):
    table = sums(90)
    table.assign(judge=table.pop("human")).to_csv("my outputs.csv", index=False)
    score = "score 'my outputs.csv' --uncalibrated --by parity --out rows.csv --seed 2"
    (sample,) = printed(cli, score)
    serve, again = printed(cli, f"labels sample {sample.dataset} --n 5 --out sheet.csv")
    assert same(again, f"{score} --human sheet.csv")
    assert (serve.dataset or serve.items, serve.human) == ("my outputs.csv", ["sheet.csv"])


def test_the_other_commands_print_commands_that_parse(cli):
    dry, live = printed(cli, "init 'my judge'")
    assert (dry.dry_run, dry.judge, live.dataset) == (
        True,
        ["my judge/judge.yaml"],
        "my judge/dataset",
    )
    write_sums()
    serve, validate = printed(cli, "labels check sums")
    assert same(validate, "validate sums --judge JUDGE")
    assert same(serve, "labels serve sums --overlap")
    dev, test = printed(cli, "labels split sums")
    assert same(dev, "validate sums --judge JUDGE --split dev")
    assert same(test, "validate sums --judge JUDGE")


def test_a_repeated_score_names_the_run_that_last_stood_for(cli):
    table = sums(90)
    table.assign(judge=table.pop("human")).to_csv("outputs.csv", index=False)
    old = judgekit.score("outputs.csv", uncalibrated=True, report=False).run
    judgekit.score("outputs.csv", uncalibrated=True, against="last", report=False)
    _, again = printed(cli, "labels sample last --n 5 --csv")
    assert again.against == old
