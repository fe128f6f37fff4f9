"""Tests with large accounts, long rules and endpoints that never answer."""

import json
import resource
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from support.programs import CLI, NOWHERE, Function, cli
from support.queues import URLS, batch
from support.samples import BASELINE, DATA

pytestmark = pytest.mark.slow


def limited(limit, most, *arguments, env):
    return subprocess.run(
        [CLI, *arguments],
        env=env,
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(limit, (most, most)),
    )


def many_buckets(fake, count):
    fake.table(BASELINE)
    return [fake.add_bucket(f"data-{number:03}") for number in range(count)]


def test_buckets_on_hosts_of_their_own_do_not_use_up_the_file_handles(fake, aws):
    many_buckets(fake, 300)
    routes = {
        f"AWS_ENDPOINT_URL_{service}": aws.url for service in ("SSM", "STS", "S3_CONTROL", "BACKUP", "CLOUDFORMATION")
    }
    routes |= {"AWS_ENDPOINT_URL": "", "AWS_ENDPOINT_URL_S3": "http://s3.invalid", "HTTP_PROXY": aws.url}
    done = limited(resource.RLIMIT_NOFILE, 128, "plan", "--json", env=fake.env | routes | {"NO_PROXY": "127.0.0.1"})
    assert (done.returncode, json.loads(done.stdout)["summary"]["changed"]) == (0, 300), done.stderr[:500]


def test_no_log_line_passes_cloudwatchs_limit(fake):
    bucket = fake.add_bucket("data")
    rules = [{"id": n, "prefix": f"{n}/" + "x" * 900, "abort_incomplete_multipart_upload_days": 1} for n in range(600)]
    fake.store(json.dumps({"version": 1, "buckets": {"name": "a", "lifecycle": rules}}))
    nameless = {"source": "aws.ssm", "detail-type": "SSM Managed Instance Registration", "detail": {"a": "é" * 200_000}}
    with Function(fake.env) as function:
        assert all(function.invoke(payload).ok for payload in (DATA | {"dry_run": True}, DATA, nameless))
        assert max(len(line.encode()) for line in function.text().splitlines()) < 256_000
        logged = [rule for line in function.log() for rule in line.get("after", {}).values()]
        rehearsed = [change for line in function.log() for change in line.get("changes", [])]
    assert (len(rehearsed), sorted(logged, key=str)) == (600, sorted(bucket.rules, key=str))


@pytest.fixture
def circling(fake, aws):
    fake.table("managed_instances: []")
    aws.ssm_DescribeInstanceInformation = lambda request: {
        "InstanceInformationList": [],
        "NextToken": {"a": "b", "b": "c", "c": "d", "d": "b"}.get(request.json().get("NextToken"), "a"),
    }


def test_page_tokens_that_go_round_fail_a_listing(fake, circling):
    assert "repeat or never end" in fake.invoke({"sweep": True}).body["errorMessage"]


def test_page_tokens_that_go_round_fail_a_queued_sweep(fake, aws, circling):
    with Function(fake.env | URLS) as function:
        replies = [function.invoke({"sweep": True})]
        while aws.queue and len(replies) < 20:
            replies.append(function.invoke(batch(("group", aws.queue.pop()["MessageBody"]))))
    assert "repeat or never end" in replies[-1].text and replies[-1].body["batchItemFailures"]


def test_the_cli_gives_up_on_a_call_that_is_never_answered(fake, aws):
    many_buckets(fake, 200)
    aws.meddle("s3control:ListTagsForResource", lambda _: time.sleep(30))
    assert "stopped answering" in cli("plan", env=fake.env, code=1).stdout
    assert aws.calls.count("s3control:ListTagsForResource") < 30


def test_a_connection_that_is_never_accepted_times_out(fake):
    with socket.socket() as deaf, socket.socket() as first:
        deaf.bind(("127.0.0.1", 0))
        deaf.listen(0)
        first.connect(deaf.getsockname())  # fills the backlog, so Linux drops later connection attempts
        routes = {"AWS_ENDPOINT_URL_DLM": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        fake.table("snapshot_policies: []")
        assert "connect timeout" in cli("plan", env=fake.env | routes, code=1).stderr


def test_an_interrupted_apply_says_what_was_written(fake, aws):
    buckets = many_buckets(fake, 100)
    process = subprocess.Popen([CLI, "apply", "--yes"], env=fake.env, stdout=subprocess.PIPE, text=True)
    aws.meddle("s3:PutBucketLifecycle", lambda _: aws.heal() or process.send_signal(signal.SIGINT))
    report = process.communicate()[0].partition("written before the interruption")[2]
    written = [bool(bucket.rules) for bucket in buckets]
    assert (process.returncode, [f"data-{number:03}" in report for number in range(100)]) == (130, written)
    assert 0 < sum(written) < 100 and written == [bool(bucket.tags) for bucket in buckets]


@pytest.mark.parametrize(
    "buckets",
    [
        "[" + "a," * 7_000_000 + "]",
        "\n" + "- a\n" * 3_500_000,
        "\n- [" + ("[" + "a," * 1000 + "],") * 7000 + "]",
        "{a: {lifecycle: [" + "{}," * 3_000_000 + "]}}",
    ],
    ids=["flow", "block", "nested", "rules"],
)
def test_an_offline_file_with_an_endless_list_is_refused(tmp_path, buckets):
    Path(tmp_path / "account.yaml").write_text(f"version: 1\naccount_id: '1'\nregion: eu-north-1\nbuckets: {buckets}")
    done = limited(resource.RLIMIT_DATA, 2**28, "plan", "--demo", "--offline", tmp_path / "account.yaml", env=NOWHERE)
    assert (done.returncode, "exceeds the limit of 100000 values" in done.stderr) == (1, True), done.stderr[:500]


@pytest.mark.parametrize("arguments", [["\x1b[2J"], ["plan", "--\x1b]0;x\x07"], ["plan", "--region", "a\x1b[2J\r"]])
def test_a_usage_error_does_not_echo_escape_codes(arguments):
    said = cli(*arguments, env=NOWHERE | {"CLICOLOR_FORCE": "1"}, code=2).stderr
    assert "\\u{1b}" in said and not any(code in said for code in ("\x1b[2J", "\x1b]", "\x07"))
