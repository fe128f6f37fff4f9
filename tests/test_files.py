"""Files as people save them, and files past the limits."""

import json
import resource
import subprocess

import pytest
import yaml
from support.programs import CLI, NOWHERE, ROOT, cli

RULES = "version: 1\nbuckets:\n  - name: all\n    tags: {City: Zürich}\n"
SAVED = {
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16 and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "leading dashes": lambda text: f"---\n{text}".encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "JSON with tabs": lambda text: json.dumps(yaml.safe_load(text), indent="\t").encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_table_and_a_payload_read_like_clean_ones(tmp_path, how):
    (tmp_path / "rules").write_bytes(SAVED[how](RULES))
    (tmp_path / "payload").write_bytes(SAVED[how]((ROOT / "events" / "bucket-created.json").read_text()))
    assert "+ City=Zürich" in cli("invoke", "--demo", "--rules", "rules", "payload", env=NOWHERE, cwd=tmp_path).stdout


@pytest.mark.parametrize(
    "text, words",
    [
        ("x" * 3_000_000, "1 MiB"),
        ("version: 1\nx-a: " + "[" * 300_000, "nesting|recursion"),
        ("version: 1\nx-a:\n- [" + ": ," * 199_000 + "]", "400000 values|not valid"),
        ("version: 1\nx-a: [" + "a," * 500_000 + "]", "400000 values"),
        ("version: 1\nx-a:\n- [" + "a," * 500_000 + "]", "400000 values"),
        (
            "version: 1\nx-0: &0 a\n" + "".join(f"x-{n}: &{n} [*{n - 1}, *{n - 1}, *{n - 1}]\n" for n in range(1, 30)),
            "aliases",
        ),
        ("version: 1\n" + "".join(f"k{n}: 1\n" for n in range(90_000)), "first 500 errors"),
    ],
    ids=range(7),
)
@pytest.mark.slow
def test_input_past_the_limits_is_refused_within_256_mib(tmp_path, text, words):
    (tmp_path / "rules").write_text(text)

    def confine():
        resource.setrlimit(resource.RLIMIT_DATA, (256 << 20, 256 << 20))

    done = subprocess.run(
        [CLI, "validate", tmp_path / "rules"], capture_output=True, text=True, preexec_fn=confine, check=False
    )
    assert done.returncode == 1 and any(word in done.stderr for word in words.split("|")), done.stderr[-500:]


def test_a_bad_payload_stops_the_good_ones_before_it(fake, aws):
    fake.add_bucket("data")
    fake.store(RULES)
    said = cli("invoke", '{"buckets": ["data"]}', '{"sweep": true, "dryrun": true}', env=fake.env, code=1).stderr
    assert ("<argument>:1:17" in said, aws.writes()) == (True, [])


@pytest.mark.parametrize(
    "command", [["init"], ["capture", "--demo"], ["invoke", "--demo", "events/sweep.json", "--save"]]
)
def test_no_command_overwrites_a_table(tmp_path, command):
    (tmp_path / "rules.yaml").write_text("mine")
    cli(*command, tmp_path / "rules.yaml", env=NOWHERE, code=1)
    assert (tmp_path / "rules.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    "tests, words",
    [
        ("[]", "no tests"),
        ("[{name: a, expect: {data: {}}}]", "expects nothing"),
        ("[{name: a, expect: {data: {statuss: held}}}]", "did you mean `status`?"),
        ("[{name: a, payload: {buckets: [typo]}, expect: {typo: {no_tags: [A]}}}]", "no such resource"),
    ],
)
def test_a_test_that_checks_nothing_does_not_pass(tmp_path, tests, words):
    (tmp_path / "tests.yaml").write_text(f"version: 1\ntests: {tests}")
    done = cli("test", tmp_path / "tests.yaml", "--demo", env=NOWHERE, code=1)
    assert words in done.stdout + done.stderr


@pytest.mark.parametrize("command", [["validate"], ["plan", "--demo", "--rules"]])
@pytest.mark.parametrize(("name", "mend"), [("account.yaml", "--offline"), ("rules.test.yaml", "tagwright test")])
def test_another_kind_of_file_in_a_tables_place_gets_one_error(command, name, mend):
    said = cli(*command, ROOT / "examples" / name, env=NOWHERE, code=1).stderr
    assert "not a table" in said and mend in said and "unknown key" not in said


@pytest.mark.slow
def test_an_account_that_could_not_be_read_back_is_not_saved(tmp_path):
    """Each DEL takes one byte in this file, and would take six as an escape."""
    account = tmp_path / "account.json"
    whole = {
        "version": 1,
        "account_id": "111122223333",
        "region": "eu-north-1",
        "parameters": {"/a": ["\x7f" * 11_300_000]},
    }
    account.write_text(json.dumps(whole, ensure_ascii=False))
    (tmp_path / "rules.yaml").write_text("version: 1\n")
    before = account.read_bytes()
    files = ("--rules", tmp_path / "rules.yaml", "--offline", account, "--save", account)
    said = cli("invoke", '{"sweep": true}', *files, env=NOWHERE, code=1).stderr
    assert "was not saved" in said and "64 MiB" in said and account.read_bytes() == before
