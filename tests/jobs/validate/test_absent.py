import shlex

from tests.support.loading import write


def test_absent_verdicts_are_named_and_the_printed_command_validates_the_others(cli):
    rows = [f"r{number},{number % 2}\n" for number in range(150)]
    write("labels.csv", "".join(["id,label\n", *rows]))
    write("run.csv", "".join(["id,label\n", "r0,1\n", "r1,\n", *rows[2:90]]))
    failed = cli("validate", "--human", "labels.csv", "--verdicts", "run.csv", "--no-report")
    said = " ".join(failed.out.split())
    assert failed.code == 1
    assert "no row in run.csv for 60 labelled items: r90, r91" in said
    assert "Absent: 60. Unreadable: 1." in said

    line = next(line for line in failed.out.splitlines() if "judgekit validate" in line)
    result = cli(*shlex.split(line)[1:], "--json", "--no-report").json
    assert (result["decision"], result["results"][0]["n"]) == ("pass", 90)
    assert result["warnings"][0].startswith("Left out 60 labelled items")
    audit = cli("audit", result["results"][0]["certificate"], "--no-report", "--json")
    assert audit.json["decision"] == "stable"
