"""Tests how `push` treats the stored parts of earlier table versions after the parameter becomes a SecureString."""

import pytest
from support.programs import TABLE, cli

KEY = "alias/rules"
LARGE = "version: 1\nbuckets: []\n" + "".join(f"# line {number}\n" for number in range(500))


@pytest.fixture
def push(fake, aws):
    """Stores a large table as plain-text parts, then makes the parameter a SecureString.

    Returns a function that pushes another table.
    """

    def push_it(text):
        return cli("push", "-", "--yes", "--no-plan", env=fake.env, stdin=text)

    push_it(LARGE)
    aws.parameter_keys[TABLE] = KEY
    return push_it


def assert_all_encrypted(aws):
    assert aws.parameter_keys == dict.fromkeys(aws.parameters, KEY)
    # Each part must have only one version, because an earlier version would still be in plain text.
    assert {len(values) for name, values in aws.parameters.items() if name != TABLE} == {1}
    assert not [name for name in aws.parameters if name.endswith("-copy")]


@pytest.mark.parametrize("text", [LARGE + "# more\n", "version: 1\n", LARGE], ids=["large", "small", "the same"])
def test_push_encrypts_earlier_parts_and_their_version_still_opens(fake, aws, push, text):
    push(text)
    assert_all_encrypted(aws)
    assert cli("pull", "--at", 1, env=fake.env).stdout == LARGE
    assert "already holds" in push(text).stdout


def test_a_part_that_was_deleted_but_not_made_again_is_not_lost(fake, aws, push):
    def refuse_the_next_write(_):
        aws.heal()
        aws.fail("ssm:PutParameter", 400, "AccessDeniedException")

    aws.meddle("ssm:DeleteParameters", refuse_the_next_write)
    assert "the next push tries again" in push("version: 1\n").stderr
    assert [name.endswith("-copy") for name in aws.parameters if name != TABLE] == [True]
    assert cli("pull", "--at", 1, env=fake.env).stdout == LARGE
    aws.heal()
    push("version: 1\n")
    assert_all_encrypted(aws)
    assert cli("pull", "--at", 1, env=fake.env).stdout == LARGE
