"""Which S3 failures are worth another try, and one line, free of secrets, for those that are not."""

import os
import re
from collections.abc import Callable

import aiohttp
from botocore import exceptions as boto
from tenacity import RetryCallState, Retrying, retry_if_exception, wait_random_exponential

from imgattr_dist.errors import InputError
from imgattr_dist.storage.objects import Access, ObjectRefused, Result, StorageError

PATIENCE_VARIABLE = "IMGATTR_RETRY_SECONDS"
_PATIENCE_SECONDS = 120
# An endpoint that has never answered is more likely mistyped than down.
_FIRST_CONTACT_SECONDS = 8
# How long one object may fail, while others can be read, before it is left for the next run.
_OBJECT_SECONDS = 10

_NETWORK_FAULTS = (
    boto.ConnectionError,
    boto.HTTPClientError,
    boto.IncompleteReadError,
    aiohttp.ClientError,
    ConnectionError,
    TimeoutError,
)
_SETUP_FAULTS = (boto.NoCredentialsError, boto.PartialCredentialsError, boto.ProfileNotFound, boto.ConfigParseError)
_PASSING_CODES = {
    "ConditionalRequestConflict",
    "OperationAborted",
    "RequestTimeout",
    "SlowDown",
    "XAmzContentSHA256Mismatch",
}
_WRONG_KEY_CODES = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "InvalidTokenId"}
_EXPIRED_KEY_CODES = {"ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired"}
_FAILURES = (OSError, boto.BotoCoreError, boto.ClientError, aiohttp.ClientError)


class KeysRefused(StorageError):
    """The storage does not know these keys, or no longer."""


class KeysExpired(KeysRefused):
    """The keys were good, and renewed ones may be there by the next try."""


class NotAnObject(ConnectionError):
    """Something answered, perhaps a proxy, but not as S3 does."""


def patiently(
    request: Callable[[], Result],
    url: str,
    *,
    access: Access,
    first_contact: bool = False,
    others_work: Callable[[], bool] | None = None,
) -> Result:
    """Make a request, through throttling, time-outs and outages.

    With `others_work`, which tries other objects, a failure that is this object's alone raises `ObjectRefused`.
    """
    worked: list[bool] = []

    def give_up(state: RetryCallState) -> bool:
        patience = float(os.environ.get(PATIENCE_VARIABLE, _PATIENCE_SECONDS))
        waited = state.seconds_since_start or 0
        error = state.outcome.exception() if state.outcome else None
        assert error
        if first_contact and not error_code(error):
            patience = min(patience, _FIRST_CONTACT_SECONDS)
        object_patience = patience if _is_throttled(error) else min(patience, _OBJECT_SECONDS)
        if others_work and waited >= object_patience:
            # Once is not enough: an outage may have ended just after this try.
            worked.append(others_work())
            if worked[-1]:
                return len(worked) > 1 and worked[-2]
        return waited >= patience

    wait = wait_random_exponential(0.1, max=2 if first_contact else 10)
    try:
        return Retrying(retry=retry_if_exception(_may_pass), wait=wait, stop=give_up, reraise=True)(request)
    except _FAILURES as error:
        explained = _explain(error, url, access, first_contact)
        if others_work and type(explained) in (StorageError, KeysRefused) and (worked[-1] if worked else others_work()):
            explained = ObjectRefused(f"{url} cannot be read ({_cause(error)}), though other objects can")
        # The cause is dropped: it may quote a signed request.
        raise explained from None
    except RuntimeError as error:
        if "credentials are still expired" not in str(error):  # botocore has no class for this.
            raise
        raise KeysExpired(f"the keys for {_endpoint(access)} have expired: renew them, and run again") from None
    except ValueError:
        if first_contact:
            settings = f"{_endpoint_setting(access)}, {_keys(access)}"
            raise InputError(f"cannot connect to {_endpoint(access)}: check {settings}") from None
        raise


def answers(request: Callable[[], object]) -> bool:
    """Whether the storage serves a request at the first try, or has a plain "no" for it."""
    try:
        request()
    except _FAILURES as error:
        return _status(error) in (403, 404) and error_code(error) not in _WRONG_KEY_CODES
    return True


def error_code(error: BaseException) -> str:
    """S3's name for the failure, such as `NoSuchKey`, or an empty string if it gave no answer."""
    return _response(error).get("Error", {}).get("Code", "")


def _response(error: BaseException) -> dict:
    cause = error if isinstance(error, boto.ClientError) else error.__cause__
    return cause.response if isinstance(cause, boto.ClientError) else {}


def _status(error: BaseException) -> int:
    return _response(error).get("ResponseMetadata", {}).get("HTTPStatusCode", 0)


def _cause(error: BaseException) -> str:
    if isinstance(error, TimeoutError | boto.ReadTimeoutError):
        return "too slow"
    if isinstance(error, NotAnObject):
        return str(error)
    return error_code(error) or type(error).__name__


def _is_throttled(error: BaseException) -> bool:
    return _status(error) in (429, 503)


def _may_pass(error: BaseException) -> bool:
    if status := _status(error):
        return (status >= 500 and status != 501) or status in (408, 429) or error_code(error) in _PASSING_CODES
    return isinstance(error, _NETWORK_FAULTS) and not isinstance(error, boto.SSLError)


def _explain(error: Exception, url: str, access: Access, first_contact: bool) -> Exception:
    code = error_code(error)
    endpoint, setting, keys = _endpoint(access), _endpoint_setting(access), _keys(access)
    if isinstance(error, _SETUP_FAULTS):
        return InputError(f"no usable S3 keys ({error}): set {keys}. Public IMAGES need none, with --images-public")
    if code in _WRONG_KEY_CODES:
        return KeysRefused(f"{endpoint} refused the keys ({code}): check {keys}")
    if code in _EXPIRED_KEY_CODES:
        return KeysExpired(f"the keys for {endpoint} have expired ({code}): renew them, and run again")
    if code in ("NoSuchBucket", "InvalidBucketName") or isinstance(error, boto.ParamValidationError):
        return InputError(f"there is no bucket {url.removeprefix('s3://').partition('/')[0]!r} at {endpoint}")
    if code == "InvalidObjectState":
        return ObjectRefused(f"{url} is archived ({code}): restore it")
    if _status(error) == 403:
        denied = f"access to {url} is denied ({code})"
        return InputError(f"{denied}: it may not be listed") if first_contact else ObjectRefused(denied)
    if first_contact and code and not _may_pass(error):
        return InputError(f"{endpoint} does not serve {url} ({code}): check {setting} and AWS_DEFAULT_REGION")
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError(url)
    if code:
        return StorageError(f"{endpoint} answered {code} for {url}", code)
    return StorageError(f"cannot reach {endpoint} for {url} ({_cause(error)}): check {setting}")


def _endpoint(access: Access) -> str:
    usual = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL") or "the S3 endpoint"
    endpoint = access.endpoint or (f"the endpoint of profile {access.profile}" if access.profile else usual)
    return re.sub(r"[^/]*@", "", endpoint)


def _endpoint_setting(access: Access) -> str:
    return "--images-endpoint" if access.endpoint or access.profile else "AWS_ENDPOINT_URL"


def _keys(access: Access) -> str:
    if access.profile:
        return f"the profile {access.profile}, on the driver and every worker"
    return "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
