"""Buckets that are another's, public, paid for, archived or closely guarded."""

import json
import re

import botocore.session
import pytest

from imgattr_dist import InputError, audit, score, train
from imgattr_dist.storage.locations import open_objects, read_file
from imgattr_dist.storage.objects import Access
from imgattr_dist.workflows.doctor import doctor
from imgattr_dist.workflows.operate import errors, gc, rollback
from infra.minio import BUCKET, client, free_port, running_minio
from tests.support.data import blotches, encoded
from tests.support.proxy import once, refusal
from tests.support.running import ROOT, only_minio
from tests.support.stores import write_sheet


@pytest.fixture(scope="module")
def partner(tmp_path_factory):
    """A second server, with other keys, whose bucket has the same name."""
    with running_minio(tmp_path_factory.mktemp("partner"), free_port(), "the-partner-s-secret") as environment:
        for number in range(3):
            for folder in ("open", "closed"):
                client(environment).pipe_file(f"{BUCKET}/{folder}/a/{number}.png", encoded(blotches(number)))
        anyone = {"Effect": "Allow", "Principal": "*", "Action": ["s3:GetObject", "s3:ListBucket"]}
        anyone["Resource"] = [f"arn:aws:s3:::{BUCKET}", f"arn:aws:s3:::{BUCKET}/open/*"]
        policy = json.dumps({"Version": "2012-10-17", "Statement": [anyone]})
        client(environment).call_s3("put_bucket_policy", Bucket=BUCKET, Policy=policy)
        yield environment


def test_a_public_bucket_at_another_endpoint_needs_no_keys_then_or_later(bucket, partner, tmp_path, caplog):
    bucket.images, endpoint = f"s3://{BUCKET}/open", partner["AWS_ENDPOINT_URL"]
    with pytest.raises(InputError, match=f"{endpoint} refused the keys"):
        bucket.extract(images_endpoint=endpoint)
    summary = bucket.extract(images_endpoint=endpoint, images_public=True, families="quality", engine="dask", workers=1)
    assert summary.measured == 3
    audit(bucket.store, tmp_path)
    assert "data:image/jpeg" in (tmp_path / "audit.html").read_text() and "could not be read" not in caplog.text


def test_doctor_tries_a_public_bucket_as_extract_would(bucket, partner):
    access = {"images_endpoint": partner["AWS_ENDPOINT_URL"], "images_public": True}
    bucket.fill(1)
    bucket.extract()
    *_, images, store = doctor([f"s3://{BUCKET}/open", bucket.store], **access)
    assert images.ok and "can be listed and read" in images.detail and "whole, writable store" in store.detail
    for wrong in ("closed", "mistyped"):
        check = doctor([f"s3://{BUCKET}/{wrong}"], **access)[-1]
        assert not check.ok and wrong in check.detail
    with pytest.raises(InputError, match="give IMAGES first"):
        doctor(**access)


def test_images_with_a_profile_of_their_own(bucket, partner, tmp_path, monkeypatch):
    settings = (f"{name.lower()} = {partner[name]}" for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"))
    lines = ["[profile partner]", f"endpoint_url = {partner['AWS_ENDPOINT_URL']}", *settings]
    (tmp_path / "config").write_text("\n".join(lines))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    bucket.images = f"s3://{BUCKET}/closed"
    assert bucket.extract(images_profile="partner").measured == 3
    assert not any(b"partner-s-secret" in bucket.objects.read(entry.key) for entry in bucket.files())
    with pytest.raises(InputError, match="the profile nobody"):
        bucket.extract(images_profile="nobody")


def test_only_requests_for_images_agree_to_pay(bucket, proxy, tmp_path):
    keys = bucket.fill(2)
    bucket.extract(requester_pays=True)
    bucket.extract(requester_pays=True, manifest=write_sheet(tmp_path / "keys.csv", key=keys))
    paying = {request for request, head in proxy.heads.items() if b"x-amz-request-payer: requester" in head.lower()}
    assert paying == {request for request in proxy.requests if "/images/" in request.path + request.query}


def confine(minio, monkeypatch, statements):
    """Go on with keys that may do only this."""
    policy = json.dumps({"Version": "2012-10-17", "Statement": statements})
    sts = botocore.session.Session().create_client("sts", "us-east-1", endpoint_url=minio["AWS_ENDPOINT_URL"])
    keys = sts.assume_role(RoleArn="arn:x:y:z:any-role-will-do", RoleSessionName="least", Policy=policy)["Credentials"]
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", keys["AccessKeyId"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", keys["SecretAccessKey"])
    monkeypatch.setenv("AWS_SESSION_TOKEN", keys["SessionToken"])


@only_minio
@pytest.mark.parametrize("by_manifest", [False, True])
def test_the_documented_least_policy_is_enough(bucket, minio, monkeypatch, tmp_path, caplog, by_manifest):
    keys, top = bucket.fill(40), open_objects(bucket.images.removesuffix("/images"))
    top.write("sheets/ratings.csv", write_sheet(tmp_path / "r.csv", image=keys, rating=range(40)).read_bytes())
    top.write("secret.csv", b"image")
    text = re.search(r"```json\n(.*?)```", (ROOT / "docs/buckets.md").read_text(), re.DOTALL)[1]
    prefix = top.url.split("/", 3)[3]
    text = text.replace("shop/", f"{BUCKET}/{prefix}/").replace(':::shop"', f':::{BUCKET}"')
    statements = json.loads(re.sub(r'"(images|store|run)/\*"', rf'"{prefix}/\1/*"', text))["Statement"]
    if by_manifest:
        statements[0]["Condition"]["StringLike"]["s3:prefix"].remove(f"{prefix}/images/*")
    confine(minio, monkeypatch, statements)
    sheet, run = f"{top.url}/sheets/ratings.csv", f"{top.url}/run"
    given = {"manifest": sheet} if by_manifest else {}

    assert bucket.extract(**given).measured == 40 and bucket.extract(rebuild=True, categories="a", **given).committed
    rollback(bucket.store)
    assert gc(bucket.store, keep=1).files
    train(bucket.store, sheet, run, target="rating", models="ridge", folds=3)
    assert len(score(run, bucket.images, f"{top.url}/scores.csv", engine="inline", **given)) == 40
    assert len(score(run, f"{bucket.images}/{keys[0]}")) == 1
    assert "denied" not in caplog.text
    with pytest.raises(InputError, match=r"secret\.csv is denied"):
        read_file(f"{top.url}/secret.csv", 100)


def answer(body, *headers):
    return "\r\n".join(["HTTP/1.1 200 OK", "Connection: close", *headers, "", ""]).encode() + body


@pytest.mark.parametrize("is_readable", [False, True])
def test_archived_objects_are_told_from_the_listing(bucket, proxy, is_readable):
    keys, prefix = bucket.fill(6), bucket.images.split("/", 3)[3]
    restored = "<RestoreStatus><RestoreExpiryDate>2030-01-01T00:00:00Z</RestoreExpiryDate></RestoreStatus>"
    items = (
        f"<Contents><Key>{prefix}/{key}</Key><ETag>{token}</ETag><Size>{size}</Size>"
        f"<LastModified>2026-01-01T00:00:00Z</LastModified><StorageClass>GLACIER</StorageClass>"
        f"{restored * (key == keys[-1])}</Contents>"
        for key, token, size, *_ in sorted(bucket.source.list())
    )
    page = f"<ListBucketResult>{''.join(items)}</ListBucketResult>".encode()

    def rule(request):
        if "/images/" in request.query:
            return answer(page, f"Content-Length: {len(page)}")
        if request.path.endswith(tuple(keys[:-1])) and not is_readable:
            return refusal(403, "InvalidObjectState")

    proxy.rule = rule
    assert bucket.extract().measured == (6 if is_readable else 1)
    if not is_readable:
        assert set(proxy.image_reads()) == {keys[0], keys[-1]}
        assert [row["error"] for row in errors(bucket.store)] == ["it is archived: restore it"] * 5


def test_answers_of_no_stated_length(bucket, proxy, monkeypatch):
    monkeypatch.setenv("IMGATTR_RETRY_SECONDS", "0.3")
    bucket.put("a/large.png", encoded(blotches(0, (640, 480))))
    keys = ["a/large.png", *bucket.fill(3)]
    expected = bucket.fresh_table().to_pylist()
    data, etag = (bucket.source.read(key) for key in keys[:2]), 'ETag: "{}"'.format
    large, small = data
    chunked = b"%x\r\n%b\r\n0\r\n\r\n" % (len(large), large)
    answers = {
        keys[0]: answer(chunked, etag(bucket.source.token_of(keys[0], ())), "Transfer-Encoding: chunked"),
        keys[1]: answer(small[:-9], etag("0")),
    }
    proxy.rule = lambda request: answers.get(request.path.partition("/images/")[2])
    assert bucket.extract().measured == 3
    assert [row for row in bucket.table().to_pylist() if row["status"] == "ok"] == expected[1:]
    assert "no length" in errors(bucket.store)[0]["error"]


def test_an_aborted_operation_is_tried_again(bucket, proxy):
    bucket.fill(2)
    pending = once(
        proxy, lambda r: r.method == "PUT" and "_commits" in r.path, lambda: refusal(409, "OperationAborted")
    )
    assert bucket.extract().committed and not pending


def test_a_wrong_region_names_the_variable_that_sets_it(bucket, proxy):
    proxy.rule = lambda request: refusal(400, "InvalidRegion")
    with pytest.raises(InputError, match="AWS_DEFAULT_REGION"):
        open_objects(bucket.images, Access()).check()
