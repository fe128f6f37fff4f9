"""Tests `audit --baseline`: which findings are new, which are fixed, and which are neither."""

import json

import pytest
from support.programs import NOWHERE, ROOT, cli
from support.worlds import offline_files

V2 = ROOT / "tests" / "fixtures" / "v2"
TABLE = "resources: [{name: a, types: [sqs, s3:bucket], require_tags: {Owner: '?*@*'}}]\n"
OWNED = {"tags": {"Owner": "maps@example.com"}}


def audit(*arguments, env=NOWHERE, code=0):
    return json.loads(cli("audit", "--json", *arguments, env=env, code=code).stdout)


def saved(path, report):
    path.write_text(json.dumps(report))
    return "--baseline", path


def progress(report):
    """Returns the ids that have a fixed finding, and those that have a new one."""
    return {each["id"] for each in report["fixed"]}, {each["id"] for each in report["findings"] if each["new"]}


@pytest.fixture
def queues(tmp_path):
    return lambda table=TABLE, **all: offline_files(tmp_path, table, resources={"sqs": all})


@pytest.fixture
def baseline(queues, tmp_path):
    return saved(tmp_path / "before.json", audit(*queues(jobs={}, mail={}, spare={}, typo={}, good=OWNED)))


def test_it_shows_what_is_fixed_and_what_is_new(queues, baseline):
    files = queues(jobs=OWNED, mail={}, typo={"tags": {"Owner": "maps"}}, good={}, added={})
    assert progress(audit(*baseline, *files)) == ({"jobs", "spare", "typo"}, {"typo", "good", "added"})
    printed = cli("audit", *baseline, *files, env=NOWHERE).stdout
    assert "3 fixed" in printed and "3 new" in printed


@pytest.mark.parametrize(("more", "code"), [({}, 0), ({"added": {}}, 3)])
def test_a_check_fails_only_for_a_new_finding(queues, baseline, more, code):
    files = queues(mail={}, **more)
    audit("--check", *files, code=3)
    audit("--check", *baseline, *files, code=code)


def test_a_conflict_is_fixed_by_mending_it_and_not_by_dropping_the_rename(queues, tmp_path):
    renaming = TABLE.replace("name: a,", "name: a, rename_tags: [{from: env, to: Env}],")
    torn = {"tags": OWNED["tags"] | {"env": "prod", "Env": "test"}}
    baseline = saved(tmp_path / "before.json", audit(*queues(renaming, jobs=torn)))
    assert progress(audit(*baseline, *queues(renaming, jobs=OWNED)))[0] == {"jobs"}
    assert progress(audit(*baseline, *queues(jobs=torn)))[0] == set()


def test_a_check_of_only_a_type_that_has_no_backups_is_an_error(queues):
    files = queues("resources: [{name: a, types: [sqs, rds:db], require_backup: {within_hours: 24}}]", jobs={})
    assert "could never fail" in cli("audit", "--check", "--type", "sqs", *files, env=NOWHERE, code=1).stderr


def test_a_finding_is_the_same_under_another_rule_name(queues, baseline):
    files = queues(TABLE.replace("name: a", "name: b"), jobs={}, mail={}, spare={}, typo={})
    assert progress(audit(*baseline, *files)) == (set(), set())


@pytest.mark.parametrize(
    ("table", "narrowing", "fixed"),
    [
        (TABLE, ["arn:aws:sqs:eu-north-1:111122223333:jobs"], {"jobs"}),
        (TABLE, ["--type", "s3:bucket"], set()),
        (TABLE.replace("sqs, ", ""), [], set()),
        (TABLE.replace("Owner", "Team"), [], set()),
        (TABLE.replace("name: a,", "name: a, match: {tags: {Owner: '*'}},"), [], {"jobs"}),
    ],
    ids=["one resource", "another type", "type dropped", "key dropped", "no longer matched"],
)
def test_a_resource_that_was_not_checked_is_not_fixed(queues, baseline, table, narrowing, fixed):
    files = queues(table, jobs=OWNED, mail={}, spare={}, typo={})
    assert progress(audit(*narrowing, *baseline, *files))[0] == fixed


@pytest.mark.parametrize("operation", ["s3:ListBuckets", "s3control:ListTagsForResource"])
def test_a_resource_that_cannot_be_read_is_not_fixed(fake, aws, tmp_path, operation):
    fake.add_bucket("data")
    fake.table(TABLE.replace("sqs, ", ""))
    baseline = saved(tmp_path / "before.json", audit(env=fake.env))
    aws.fail(operation, 403, "AccessDenied")
    assert audit("--check", *baseline, env=fake.env, code=1)["fixed"] == []


def test_it_compares_with_the_last_of_several_and_checks_their_order(queues, tmp_path):
    older = saved(tmp_path / "older.json", audit(*queues(jobs={})) | {"time": "2026-10-01T00:00:00Z"})
    newer = saved(tmp_path / "newer.json", audit(*queues(mail={})) | {"time": "2026-11-01T00:00:00Z"})
    files = queues(jobs={})
    assert progress(audit(*older, *newer, *files)) == ({"mail"}, {"jobs"})
    assert "oldest first" in cli("audit", *newer, *older, *files, env=NOWHERE, code=1).stderr


@pytest.mark.parametrize("text", ["", "{}", "[]", '{"resources": 1, "compliant": 0, "findings": [{"id": "jo', "a,b\n"])
def test_a_damaged_baseline_is_an_error(queues, tmp_path, text):
    (tmp_path / "bad.json").write_text(text)
    done = cli("audit", "--check", "--baseline", tmp_path / "bad.json", *queues(jobs={}), env=NOWHERE, code=1)
    assert (done.stdout, "bad.json" in done.stderr, "audit --json" in done.stderr) == ("", True, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_that_powershell_saved_is_read(queues, baseline, encoding):
    baseline[1].write_text(baseline[1].read_text(), encoding=encoding)
    assert progress(audit(*baseline, *queues(jobs={}, mail={}, spare={}))) == ({"typo"}, set())


def test_the_last_releases_audit_is_a_baseline(tmp_path):
    account = ("--offline", V2 / "organization.yaml")
    assert progress(audit("--check", "--baseline", V2 / "audit.json", *account)) == (set(), set())
    old = json.loads((V2 / "audit.json").read_text())
    old["findings"][0]["id"] = "vol-0000dead"
    baseline = saved(tmp_path / "old.json", old)
    assert progress(audit(*baseline, *account)) == ({"vol-0000dead"}, {"vol-0000000a"})
    assert audit(*baseline, *account, "--in", "200000000001/us-east-1")["fixed"] == []
