"""Tests that profiles and single sign-on work as they do in the AWS CLI."""

import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler

import pytest
from support.fake_aws import QuietServer, iso
from support.programs import cli

CONFIG = """
[profile keys]
region = eu-west-1
aws_access_key_id = FROMPROFILE
aws_secret_access_key = test

[profile process]
region = eu-west-1
credential_process = echo '{"Version": 1, "AccessKeyId": "FROMPROCESS", "SecretAccessKey": "test"}'

[profile slow]
region = eu-west-1
credential_process = sh -c 'echo run >> "$HOME/runs"; sleep 11; cat "$HOME/keys.json"'

[profile login]
region = eu-west-1
login_session = arn:aws:iam::111122223333:user/engineer

[profile sso]
region = eu-west-1
sso_session = company
sso_account_id = 111122223333
sso_role_name = Engineer

[sso-session company]
sso_region = eu-west-1
sso_start_url = https://example.invalid/start
"""


class Portal(BaseHTTPRequestHandler):
    def do_GET(self):
        keys = {
            "accessKeyId": "FROMSSO",
            "secretAccessKey": "test",
            "sessionToken": "t",
            "expiration": int(time.time() + 3600) * 1000,
        }
        self.send_response(200 if self.headers["x-amz-sso_bearer_token"] == "token" else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"roleCredentials": keys}).encode())


@pytest.fixture
def env(fake, tmp_path):
    fake.table("buckets: []")
    (tmp_path / "config").write_text(CONFIG)
    with QuietServer(("127.0.0.1", 0), Portal) as portal:
        threading.Thread(target=portal.serve_forever, args=(0.01,), daemon=True).start()
        base = {key: value for key, value in fake.env.items() if "REGION" not in key}
        yield base | {
            "HOME": str(tmp_path),
            "AWS_CONFIG_FILE": str(tmp_path / "config"),
            "AWS_ENDPOINT_URL_SSO": f"http://127.0.0.1:{portal.server_port}",
        }
        portal.shutdown()


def without_keys(env):
    return {key: value for key, value in env.items() if "ACCESS_KEY" not in key}


def sign_in(home):
    """Writes the credentials cache file that `aws login` would create."""
    keys = {"accessKeyId": "FROMLOGIN", "secretAccessKey": "test", "sessionToken": "t", "accountId": "111122223333"}
    token = {"accessToken": keys | {"expiresAt": iso(time.time() + 3600)}, "tokenType": "aws_sigv4"}
    token |= dict.fromkeys(("refreshToken", "idToken", "clientId", "dpopKey"), "unused")
    cache = home / ".aws" / "login" / "cache"
    cache.mkdir(parents=True)
    name = hashlib.sha256(b"arn:aws:iam::111122223333:user/engineer").hexdigest()
    (cache / f"{name}.json").write_text(json.dumps(token))


@pytest.mark.slow
def test_a_credential_process_may_wait_for_a_person_and_is_asked_once(env, tmp_path):
    (tmp_path / "keys.json").write_text('{"Version": 1, "AccessKeyId": "SLOW", "SecretAccessKey": "test"}')
    cli("plan", "--profile", "slow", env=env)
    assert (tmp_path / "runs").read_text() == "run\n"


@pytest.mark.parametrize(
    "profile, key", [("keys", "FROMPROFILE"), ("process", "FROMPROCESS"), ("sso", "FROMSSO"), ("login", "FROMLOGIN")]
)
def test_a_profile_gives_keys_and_region(env, aws, tmp_path, profile, key):
    cache = tmp_path / ".aws" / "sso" / "cache"
    cache.mkdir(parents=True)
    (cache / f"{hashlib.sha1(b'company').hexdigest()}.json").write_text(
        json.dumps({"accessToken": "token", "expiresAt": iso(time.time() + 3600)})
    )
    sign_in(tmp_path)
    signers, serve = set(), aws.serve
    aws.serve = lambda request: (
        signers.add((request.headers["authorization"].split("=")[1].split("/")[0], request.region)) or serve(request)
    )
    cli("plan", "--profile", profile, env=env)
    cli("plan", env=without_keys(env) | {"AWS_PROFILE": profile})
    assert signers == {(key, "eu-west-1")}


@pytest.mark.parametrize(
    "flags, words",
    [
        ([], "no region is set"),
        (["--region", "eu-west-1"], "no AWS credentials"),
        (["--profile", "sso"], "aws sso login"),
        (["--profile", "absent", "--region", "eu-west-1"], "absent"),
    ],
)
def test_what_is_missing_is_one_line(env, flags, words):
    (line,) = cli("plan", *flags, env=without_keys(env), code=1).stderr.splitlines()
    assert words in line
