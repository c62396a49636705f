"""Records on S3, against moto on this machine. Most need an environment with the s3 extra."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

from tfnodule.cohorts.phantoms import write_luna16
from tfnodule.records.manifest import Manifest
from tfnodule.runs.run import Run
from tfnodule.storage import located

HAS_EXTRA = bool(find_spec("tensorflow_io"))


def test_a_url_survives_being_a_path():
    assert str(located("gs://bucket/a/") / "b.json") == "gs://bucket/a/b.json"
    assert os.fspath(located(located("s3://bucket/a/b")).parent.absolute()) == "s3://bucket/a"
    assert located("s3/a").absolute().is_absolute()


def test_only_records_can_lie_there(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "only records" in cli("demo", "--out", "s3://bucket/demo", status=2)
    assert not os.listdir()


@pytest.mark.skipif(HAS_EXTRA, reason="the s3 extra is installed")
def test_without_the_extra_the_message_says_what_to_install(cli):
    assert "pip install '.[s3]'" in cli("check", "s3://bucket/records", status=2)


@pytest.fixture
def s3():
    """A client, and a way to run commands against the same server."""
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
    client = boto3.client("s3", "us-east-1", endpoint_url=endpoint, **keys)
    client.create_bucket(Bucket="lungs")
    ours = {"S3_ENDPOINT": endpoint, "AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}
    environment = os.environ | ours | {name.upper(): value for name, value in keys.items()}

    def command(*arguments, status=0):
        words = [sys.executable, "-m", "tfnodule", *map(str, arguments)]
        done = subprocess.run(words, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    yield client, command
    server.stop()


@pytest.mark.skipif(not HAS_EXTRA, reason="the s3 extra is not installed")
def test_convert_and_fit(s3, tmp_path):
    client, command = s3
    write_luna16(tmp_path / "luna16", count=10, seed=0, workers=1)
    convert = ["convert", "luna16", tmp_path / "luna16", "--cube-size", 16, "--max-candidates", 2]
    command(*convert, "--out", "s3://lungs/records")
    command(*convert, "--out", tmp_path / "records")
    local = Manifest.read(tmp_path / "records/manifest.json")
    keys = [each["Key"] for each in client.list_objects_v2(Bucket="lungs")["Contents"]]
    assert not [key for key in keys if ".parts" in key or ".draft" in key]
    for name in ("manifest.json", "earlier/model.keras", *(shard.name for shard in local.shards)):
        stored = client.get_object(Bucket="lungs", Key=f"records/{name}")["Body"].read()
        assert stored == (tmp_path / "records" / name).read_bytes()

    command("fit", "patient", "s3://lungs/records", "--epochs", 1, "--out", tmp_path / "run")
    assert Run.open(tmp_path / "run").earlier.card.id == local.finder
    client.delete_object(Bucket="lungs", Key=f"records/{local.shards[0].name}")
    assert "shard is missing" in command("check", "s3://lungs/records", status=1)
    assert "has no manifest.json" in command("check", "s3://lungs/nothing", status=2)
