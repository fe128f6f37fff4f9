"""Tests storing rules tables, and how `apply` and `push` handle changes made while they wait for confirmation."""

import hashlib
import json

import pytest
from support.fake_aws import AwsError
from support.programs import CLI, TABLE, cli
from support.samples import BASELINE, DAILY, DATA, EXPIRY, NODE, POLICIES, THEIRS
from support.terminal import on_terminal


def large(seed):
    return (
        "version: 1\r\n"
        + BASELINE
        + "".join(f"# {hashlib.sha256(f'{seed}{n}'.encode()).hexdigest()}\n" for n in range(250))
    )


@pytest.fixture
def push(fake, tmp_path):
    def run(text, code=0, env=fake.env):
        (tmp_path / "rules.yaml").write_bytes(text.encode())
        return cli("push", tmp_path / "rules.yaml", "--yes", env=env, code=code)

    return run


def pulled(env):
    """Returns the output of `tagwright pull`. Python's text mode converts any CRLF in it to LF."""
    return cli("pull", env=env).stdout


def parts(aws):
    return {name for name in aws.parameters if name != TABLE}


def test_a_table_in_parts_round_trips_through_ministack(push, emulated):
    emulated.add_bucket("data")
    for text in (large("a"), "version: 1\nbuckets: [{name: a, tags: {A: b}}] # {{x}}\n"):
        push(text, env=emulated.env)
        assert pulled(emulated.env) == text.replace("\r", "")
    cli("rollback", "--yes", env=emulated.env)
    emulated.converge(DATA)
    assert emulated.tags("data") == {"Env": "prod"}


def test_a_push_cut_off_at_any_write_leaves_the_old_table(push, fake, aws):
    push(large("old"))
    put, cuts = aws.ssm_PutParameter, 0
    while True:
        allowed = iter(range(cuts))

        def until_cut(request, allowed=allowed):
            if next(allowed, None) is None:
                raise AwsError(400, "AccessDeniedException")
            return put(request)

        aws.ssm_PutParameter = until_cut
        if push(large(cuts), code=None).returncode == 0:
            break
        assert pulled(fake.env) == large("old").replace("\r", "")
        cuts += 1
    needed = sum(json.loads(value)["parts"] for value in aws.parameters[TABLE])
    assert cuts >= 4 and len(parts(aws)) == needed, "the parts of the pushes that were cut off are cleared away"


def test_only_parts_beyond_the_reach_of_rollback_are_cleared_away(push, fake, aws):
    push(large("first"))
    first = parts(aws)
    aws.set_parameter(f"{TABLE}/parts/notes", "someone else's")
    push(large("second"))
    assert first < parts(aws)
    aws.parameters[TABLE][0] = "version: 1"  # as if it had dropped out of Parameter Store's last 100 versions
    push("version: 1\n")
    assert not first & parts(aws) and f"{TABLE}/parts/notes" in parts(aws)
    cli("rollback", "--yes", "--to", 2, env=fake.env)
    assert pulled(fake.env) == large("second").replace("\r", "")


def test_a_damaged_part_changes_nothing_and_pushing_again_mends_it(push, fake, aws):
    fake.add_bucket("data")
    push(large("a"))
    aws.parameters[min(parts(aws))].append("AAAA")
    assert ("checksum" in fake.invoke(DATA).text, aws.writes()) == (True, [])
    push(large("a"))
    assert fake.converge(DATA).statuses == ["changed"]


def test_a_lost_reply_makes_one_version(push, aws):
    aws.fail("ssm:PutParameter", 500, "InternalServerError", times=1, after_effect=True)
    push("version: 1\n")
    assert len(aws.parameters[TABLE]) == 1


def test_push_and_apply_notice_a_table_changed_since_their_plan(fake, aws, tmp_path):
    fake.add_bucket("data")
    (tmp_path / "rules.yaml").write_text("version: 1\n")
    for command in (["push", tmp_path / "rules.yaml"], ["apply"]):
        fake.table(BASELINE)
        code, screen = on_terminal([CLI, *command], fake.env, meanwhile=lambda: fake.table("buckets: []"))
        assert (code, "changed since the plan" in screen) == (1, True)
        assert (aws.parameters[TABLE][-1], aws.writes()) == ("version: 1\nbuckets: []", [])


def test_apply_reads_again_after_the_answer(fake, aws):
    bucket = fake.add_bucket("data")
    fake.table(BASELINE)
    assert (on_terminal([CLI, "apply"], fake.env, answer="y")[0], aws.writes()) == (1, [])
    assert on_terminal([CLI, "apply"], fake.env, meanwhile=lambda: bucket.rules.append(THEIRS))[0] == 0
    assert [rule["ID"] for rule in bucket.rules] == ["theirs", "tagwright:abort"]


def test_apply_makes_no_deletion_that_it_did_not_show(fake, aws):
    bucket = fake.add_bucket("data")
    fake.age("data")
    fake.table((EXPIRY % "prefix: a/, expiration: {days: 1}").replace("name: a", "name: a, tags: {A: b}"))
    code, screen = on_terminal([CLI, "apply"], fake.env, meanwhile=bucket.object_ages.clear)
    assert (code, "did not show" in screen, aws.writes()) == (1, True, [])


def test_a_captured_account_plans_like_the_live_one(fake, aws, tmp_path):
    fake.add_bucket(
        "data", tags={"Odd": "010", "No": "no: #x"}, lifecycle=[THEIRS | {"Filter": {}}], versioning="enabled"
    )
    fake.age("data")
    fake.add_node(NODE, platform_type="Linux")
    fake.table(DAILY)
    fake.converge(POLICIES)
    fake.table(
        EXPIRY % "prefix: a/, expiration: {days: 1}"
        + "\nmanaged_instances: {name: a, tags: {OS: '${platform_type}'}}"
        + DAILY.replace("14", "21")
    )
    cli("capture", tmp_path / "account.yaml", env=fake.env)
    live, offline = (
        json.loads(cli("plan", "--json", *flags, env=fake.env).stdout)
        for flags in ([], ["--offline", tmp_path / "account.yaml"])
    )
    assert (live["resources"], live["summary"]["changed"]) == (offline["resources"], 2)
    aws.fail("s3:GetBucketLifecycle", 403, "AccessDenied")
    assert cli("capture", env=fake.env, code=1).stdout == ""


def test_doctor_reports_a_policy_in_error(fake):
    fake.table(DAILY)
    fake.converge(POLICIES)
    fake.policies()[0].update(State="ERROR", StatusMessage="quota reached")
    assert "FAIL the snapshot policy daily is in ERROR: quota reached" in cli("doctor", env=fake.env, code=1).stdout


def test_a_secure_table_and_its_parts_keep_their_key(fake, aws, tmp_path):
    large = "version: 1\nbuckets: []\n" + "".join(f"# line {number}\n" for number in range(500))
    (tmp_path / "rules.yaml").write_text(large)
    cli("push", tmp_path / "rules.yaml", "--yes", env=fake.env)
    in_the_clear = set(aws.parameters) - {TABLE}
    fake.table("")
    aws.parameter_keys[TABLE] = "alias/rules"
    cli("push", tmp_path / "rules.yaml", "--yes", env=fake.env)
    parts = {name for name in aws.parameters if json.loads(aws.parameters[TABLE][-1])["id"] in name}
    assert parts and not parts & in_the_clear
    assert aws.parameter_keys == dict.fromkeys(parts | in_the_clear | {TABLE}, "alias/rules")
    assert cli("pull", env=fake.env).stdout == large


def test_a_secure_table_stays_secure_on_ministack(emulated):
    name = "/secure/rules"
    emulated.ssm.put_parameter(Name=name, Value="version: 1", Type="SecureString", KeyId="alias/rules")
    cli("push", "-", "--yes", "--no-plan", "--parameter", name, env=emulated.env, stdin="version: 1\n# {{parts}}")
    last = emulated.ssm.get_parameter_history(Name=name)["Parameters"][-1]
    assert (last["Version"], last["Type"], last["KeyId"]) == (2, "SecureString", "alias/rules")


def test_what_was_approved_binds_each_resource_and_a_stop_still_gets_through(fake, aws):
    edited, _ = fake.add_bucket("edited"), fake.add_bucket("untouched")
    fake.table("buckets: {name: a, tags: {Env: prod}}")

    def someone_edits():
        edited.tags["Env"] = "dev"
        edited.rules = [THEIRS | {"ID": "tagwright:withdrawn"}]

    code, screen = on_terminal([CLI, "apply"], fake.env, meanwhile=someone_edits)
    assert (code, "did not show" in screen) == (1, True)
    assert (edited.tags, edited.rules, fake.tags("untouched")) == ({"Env": "dev"}, [], {"Env": "prod"})
