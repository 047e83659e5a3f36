"""What only object stores have: flat keys, request costs and credentials."""

import base64
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from azure.storage.blob import generate_container_sas

from harness.server import json_of
from harness.specs import RECURSIVE


@pytest.fixture(scope="module")
def s3_server(start_server, seaweedfs):
    return start_server("--allow", "s3://private", "--allow", "s3://absent", env=seaweedfs.environment())


def list_calls(server):
    counts = re.findall(r'storage_calls_total\{.*operation="list".*\} (\d+)', server.get("/metrics").text)
    return sum(map(int, counts))


def paths(manifest):
    return sorted(piece["path"] for split in manifest["splits"] for piece in split["ranges"])


def configured(start_server, folder, config, root):
    (folder / "config.toml").write_text(config)
    return start_server("--config", str(folder / "config.toml"), "--allow", root)


def assert_denied_without_telling(server, path, *secrets):
    status = server.run_job({"inputs": [path]})
    assert status["error"]["code"] == "storage_denied"
    assert path in status["error"]["detail"]
    for secret in secrets:
        assert secret not in str(status) + server.log.read_text()


def test_a_recursive_input_costs_requests_by_keys_not_directories(s3_server, seaweedfs):
    keys = [f"deep/h={number // 20:02}/m={number % 20:02}/empty" for number in range(300)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: seaweedfs.put("private", key, b""), keys))
    before = list_calls(s3_server)
    manifest = s3_server.plan({"inputs": ["s3://private/deep"], "conf": RECURSIVE})
    assert paths(manifest) == [f"s3://private/{key}" for key in keys]
    # One to learn that it is a directory, and one page of keys.
    assert list_calls(s3_server) - before == 2


def test_colons_stay_and_old_folder_markers_go(s3_server, seaweedfs):
    seaweedfs.put("private", "marked/t=10:00/a:b", b"x")
    seaweedfs.put("private", "marked/t=10:00_$folder$", b"")
    manifest = s3_server.plan({"inputs": ["s3://private/marked"], "conf": RECURSIVE})
    assert paths(manifest) == ["s3://private/marked/t=10:00/a:b"]


def test_the_stores_own_block_size_key_acts(s3_server, seaweedfs):
    seaweedfs.put("private", "sized/f", b"x" * 3072)
    conf = {"fs.s3a.block.size": "1k", "dfs.blocksize": "512"}
    manifest = s3_server.plan({"inputs": ["s3://private/sized"], "conf": conf})
    assert [split["length"] for split in manifest["splits"]] == [1024] * 3


def test_a_missing_bucket_is_named(s3_server):
    problem = json_of(s3_server.post("/v1/plan", {"inputs": ["s3://absent/logs"]}), status=422)
    assert problem["code"] == "input_not_found"
    assert "bucket" in problem["detail"]


def test_a_wrong_s3_key(start_server, seaweedfs, tmp_path):
    config = f"""
        [s3]
        credentials = "static"
        endpoint = "{seaweedfs.endpoint}"
        access_key_id = "{seaweedfs.ACCESS_KEY}"
        secret_access_key = "not-the-secret"
    """
    server = configured(start_server, tmp_path, config, "s3://private")
    endpoint = seaweedfs.endpoint.removeprefix("http://")
    assert_denied_without_telling(
        server, "s3://private/ready", "not-the-secret", seaweedfs.ACCESS_KEY, endpoint
    )


def test_anonymous_s3_reads_only_what_is_public(start_server, seaweedfs, tmp_path):
    seaweedfs.put("public", "open/f", b"x")
    config = tmp_path / "config.toml"
    config.write_text(f'[s3]\ncredentials = "anonymous"\nendpoint = "{seaweedfs.endpoint}"\n')
    server = start_server("--config", str(config), "--allow", "s3://public", "--allow", "s3://private")
    assert paths(server.plan({"inputs": ["s3://public/open"]})) == ["s3://public/open/f"]
    assert_denied_without_telling(server, "s3://private/ready", seaweedfs.endpoint)


def test_a_wrong_azure_key(start_server, azurite, tmp_path):
    key = base64.b64encode(b"not-the-key").decode()
    server = configured(start_server, tmp_path, azurite.config(key), azurite.ROOT)
    assert_denied_without_telling(server, f"{azurite.ROOT}/logs", key, azurite.endpoint)


def test_an_azure_sas_token(start_server, azurite, tmp_path):
    azurite.put("shared/t=10:00", b"x")
    expiry = datetime.now(UTC) + timedelta(hours=1)
    token = generate_container_sas(azurite.ACCOUNT, "data", azurite.KEY, permission="rl", expiry=expiry)
    config = f'[azure]\ncredentials = "static"\nendpoint = "{azurite.endpoint}"\nsas_token = "{token}"\n'
    server = configured(start_server, tmp_path, config, azurite.ROOT)
    assert paths(server.plan({"inputs": [f"{azurite.ROOT}/shared"]})) == [f"{azurite.ROOT}/shared/t=10:00"]


def test_a_key_with_an_empty_part_fails_the_job(start_server, azurite, tmp_path):
    azurite.put("doubled/a//b", b"x")
    server = configured(start_server, tmp_path, azurite.config(), azurite.ROOT)
    response = server.post("/v1/plan", {"inputs": [f"{azurite.ROOT}/doubled"], "conf": RECURSIVE})
    assert json_of(response, status=422)["code"] == "unsupported_name"


def test_an_empty_azure_directory_is_no_file(start_server, azurite, tmp_path):
    azurite.put("folders/empty-file", b"")
    azurite.put("folders/hollow", b"", metadata={"hdi_isfolder": "true"})
    server = configured(start_server, tmp_path, azurite.config(), azurite.ROOT)
    spec = {"inputs": [f"{azurite.ROOT}/folders"], "conf": RECURSIVE}
    assert paths(server.plan(spec)) == [f"{azurite.ROOT}/folders/empty-file"]
    assert server.plan({"inputs": [f"{azurite.ROOT}/folders/hollow"]})["splits"] == []


def random_keys(rng):
    """Few characters, so that guesses fall on keys and folders. No key is also a folder."""

    def name():
        return "".join(rng.choices("01a-é日", k=rng.randint(1, 2)))

    folders = ["", *("".join(f"{name()}/" for _ in range(rng.randint(1, 2))) for _ in range(25))]
    keys = {rng.choice(folders) + name() for _ in range(250)}
    return sorted(key for key in keys if not any(other.startswith(f"{key}/") for other in keys))


@pytest.mark.parametrize("store", ["s3", "azure"])
def test_a_parallel_listing_has_every_key_once(store, start_server, seaweedfs, azurite, tmp_path, rng):
    if store == "s3":
        root, put = "s3://public", partial(seaweedfs.put, "public")
        config = f'[s3]\ncredentials = "anonymous"\nendpoint = "{seaweedfs.endpoint}"\n'
    else:
        root, put, config = azurite.ROOT, azurite.put, azurite.config()
    keys = random_keys(rng)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: put(f"random/{key}", b"x"), keys))
    globs = {"": "", "/*": "", "/*/*": ".*/", "/0*": "0"}
    for page_size in [3, 20]:
        server = configured(start_server, tmp_path, f"{config}[storage]\npage_size = {page_size}\n", root)
        for glob, start in globs.items():
            listed = paths(server.plan({"inputs": [f"{root}/random{glob}"], "conf": RECURSIVE}))
            assert listed == [f"{root}/random/{key}" for key in keys if re.match(start, key)]


def test_a_glob_over_many_small_folders_lists_them_flat(s3_server, seaweedfs):
    keys = [f"days/d={day:02}/{name}" for day in range(30) for name in ["a.csv", "b.txt"]]
    for key in keys:
        seaweedfs.put("private", key, b"")
    for glob, expected in [("*", keys), ("*/*.csv", keys[::2]), ("d=[01]*/b.txt", keys[1:40:2])]:
        before = list_calls(s3_server)
        listed = paths(s3_server.plan({"inputs": [f"s3://private/days/{glob}"]}))
        assert listed == [f"s3://private/{key}" for key in expected]
        # One for the folders' names, and one for their keys.
        assert list_calls(s3_server) - before == 2
