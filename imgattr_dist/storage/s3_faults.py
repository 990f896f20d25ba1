"""Which S3 failures are worth another try, and one line, free of secrets, for those that are not."""

import os
import re
from collections.abc import Callable

import aiohttp
from botocore import exceptions as boto
from tenacity import RetryCallState, Retrying, retry_if_exception, wait_random_exponential

from imgattr_dist.errors import InputError
from imgattr_dist.storage.objects import ObjectRefused, Result, StorageError

PATIENCE_VARIABLE = "IMGATTR_RETRY_SECONDS"
_PATIENCE_SECONDS = 120
# An endpoint that has never answered is more likely mistyped than down.
_FIRST_CONTACT_SECONDS = 8

_NETWORK_FAULTS = (
    boto.ConnectionError,
    boto.HTTPClientError,
    boto.IncompleteReadError,
    aiohttp.ClientError,
    ConnectionError,
    TimeoutError,
)
_SETUP_FAULTS = (boto.NoCredentialsError, boto.PartialCredentialsError, boto.ProfileNotFound, boto.ConfigParseError)
_PASSING_CODES = {"ConditionalRequestConflict", "RequestTimeout", "SlowDown", "XAmzContentSHA256Mismatch"}
_WRONG_KEY_CODES = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "InvalidTokenId", "ExpiredToken"}
_KEYS = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"


def patiently(request: Callable[[], Result], url: str, *, first_contact: bool = False) -> Result:
    """Make a request, through throttling, time-outs and outages."""

    def give_up(state: RetryCallState) -> bool:
        patience = float(os.environ.get(PATIENCE_VARIABLE, _PATIENCE_SECONDS))
        error = state.outcome.exception() if state.outcome else None
        if first_contact and error and not error_code(error):
            patience = min(patience, _FIRST_CONTACT_SECONDS)
        return (state.seconds_since_start or 0) >= patience

    wait = wait_random_exponential(0.1, max=2 if first_contact else 10)
    try:
        return Retrying(retry=retry_if_exception(_may_pass), wait=wait, stop=give_up, reraise=True)(request)
    except (OSError, boto.BotoCoreError, boto.ClientError, aiohttp.ClientError) as error:
        # The cause is dropped: it may quote a signed request.
        raise _explain(error, url, first_contact) from None
    except ValueError:
        if first_contact:
            raise InputError(f"cannot connect to {_endpoint()}: check AWS_ENDPOINT_URL, {_KEYS}") from None
        raise


def error_code(error: BaseException) -> str:
    return _response(error).get("Error", {}).get("Code", "")


def _response(error: BaseException) -> dict:
    cause = error if isinstance(error, boto.ClientError) else error.__cause__
    return cause.response if isinstance(cause, boto.ClientError) else {}


def _status(error: BaseException) -> int:
    return _response(error).get("ResponseMetadata", {}).get("HTTPStatusCode", 0)


def _may_pass(error: BaseException) -> bool:
    if status := _status(error):
        return (status >= 500 and status != 501) or status in (408, 429) or error_code(error) in _PASSING_CODES
    return isinstance(error, _NETWORK_FAULTS) and not isinstance(error, boto.SSLError)


def _explain(error: Exception, url: str, first_contact: bool) -> Exception:
    code = error_code(error)
    if isinstance(error, _SETUP_FAULTS):
        return InputError(f"no usable S3 keys ({error}): set {_KEYS}")
    if code in _WRONG_KEY_CODES:
        return InputError(f"{_endpoint()} refused the keys ({code}): check {_KEYS}")
    if code in ("NoSuchBucket", "InvalidBucketName") or isinstance(error, boto.ParamValidationError):
        return InputError(f"there is no bucket {url.removeprefix('s3://').partition('/')[0]!r} at {_endpoint()}")
    if _status(error) == 403:
        return (InputError if first_contact else ObjectRefused)(f"access to {url} is denied ({code})")
    if first_contact and code and not _may_pass(error):
        return InputError(f"{_endpoint()} does not serve {url} ({code}): check AWS_ENDPOINT_URL and AWS_REGION")
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError(url)
    if code:
        return StorageError(f"{_endpoint()} answered {code} for {url}")
    return StorageError(f"cannot reach {_endpoint()} for {url} ({type(error).__name__}): check AWS_ENDPOINT_URL")


def _endpoint() -> str:
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL") or "the S3 endpoint"
    return re.sub(r"[^/]*@", "", endpoint)
