"""Runs every type of the catalogue against a fake service, and compares each request with the one botocore makes."""

import pytest
from support import requests
from support.applying import apply, statuses, unmarked
from support.models import calls_of, catalogue, host_of, operation_of, protocol_of

pytestmark = pytest.mark.slow
THEIRS = {"Their": "own"}
OURS = {"Env": "prod", "a b/c=d+é": "x:y @z", "Third": "3"}


def allowed(tags, row):
    """Takes out the characters that the type's service refuses."""
    in_keys, in_values = (dict.fromkeys(map(ord, row["refused_characters"][part])) for part in ("keys", "values"))
    return {key.translate(in_keys): value.translate(in_values) for key, value in tags.items()}


def case(row):
    # Loading a service's model takes longer than testing one type, so the same worker gets all types of a service.
    return pytest.param(row["type"], marks=pytest.mark.xdist_group(row["wire"][0]["tag"]["service"]))


@pytest.mark.parametrize("name", [case(row) for row in catalogue().values()])
def test_every_call_of_a_row_is_the_one_that_botocore_makes(serving, name):
    """The fake service splits its three resources over two pages, and likewise the tags if the API pages them."""
    aws = serving(name)
    for tags in aws.tags.values():
        tags |= THEIRS
    ours = allowed(OURS, aws.row)
    apply(aws.env, name, tags=ours)
    assert [unmarked(tags) for tags in aws.tags.values()] == [THEIRS | ours] * len(aws.tags)

    # Naming the resources makes tagwright look each one up. A rule with no tags takes back those that it added.
    assert set(statuses(apply(aws.env, name, *map(aws.arn, aws.tags))).values()) == {"changed"}
    assert list(aws.tags.values()) == [THEIRS] * len(aws.tags)

    made = [request for request in aws.seen if hasattr(request, "call")]
    expected = {call["name"] for way in aws.row["wire"] for call in calls_of(way)}
    assert {request.call["name"] for request in made} == expected
    for request in {(each.call["name"], each.path, str(each.query), each.body): each for each in made}.values():
        assert request.region == host_of(request.call["service"], aws.region)[1]
        requests.check(operation_of(request.call), protocol_of(request.call), request)
