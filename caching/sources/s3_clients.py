"""The two S3 clients for one bucket, with the same endpoint and keys whatever the worker's environment says."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from obstore.store import S3Store

from caching.sources import s3_listing


class S3Clients:
    """`settings` holds `credentials` (env, ambient or anonymous), and may hold `endpoint`, `region`,
    `access_key_id`, `secret_access_key` and `session_token`."""

    def __init__(self, bucket: str, settings: Mapping[str, str]) -> None:
        self.bucket = bucket
        self._settings = settings
        self._endpoint = settings.get("endpoint") or None
        self._anonymous = settings["credentials"] == "anonymous"

    @cached_property
    def boto(self) -> Any:
        s3_listing.speed_up(client := self._boto_client(self._region))
        return client

    def obstore(self, *, retries: int = 0) -> S3Store:
        endpoint = self._endpoint or self.boto.meta.endpoint_url
        # obstore lets AWS_* variables fill what is not given, and AWS_ENDPOINT_URL_S3 outranks `endpoint`.
        config: Any = {
            "endpoint": endpoint,
            "aws_endpoint_url_s3": endpoint,
            "region": self._region,
            "skip_signature": self._anonymous,
            "virtual_hosted_style_request": False,
        }
        options: Any = {"allow_http": True, "connect_timeout": "10s", "read_timeout": "30s", "timeout": "15m"}
        return S3Store(
            self.bucket,
            config=config,
            credential_provider=self._credentials,
            client_options=options | _confined_to(endpoint),
            retry_config={"max_retries": retries},
        )

    @cached_property
    def _session(self) -> Any:
        import boto3  # Half a second that a fill with nothing unusual in it never pays.

        if self._settings["credentials"] == "ambient":
            return boto3.Session()
        keys = self._credentials()
        return boto3.Session(keys["access_key_id"], keys["secret_access_key"], keys["token"])

    @cached_property
    def _region(self) -> str:
        region = self._settings.get("region") or "us-east-1"
        if self._endpoint:
            return region
        # AWS names the bucket's region in every reply, refusals included; obstore follows no such redirect.
        from botocore.exceptions import BotoCoreError, ClientError

        reply = {}
        with suppress(BotoCoreError):
            try:
                reply = self._boto_client(region).head_bucket(Bucket=self.bucket)
            except ClientError as error:
                reply = error.response
        return str(reply.get("ResponseMetadata", {}).get("HTTPHeaders", {}).get("x-amz-bucket-region", region))

    def _boto_client(self, region: str) -> Any:
        from botocore import UNSIGNED
        from botocore.config import Config

        config = Config(
            signature_version=UNSIGNED if self._anonymous else "s3v4",
            s3={"addressing_style": "path" if self._endpoint else "auto"},
            retries={"total_max_attempts": 1},
            connect_timeout=10,
            read_timeout=30,
            max_pool_connections=32,
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
            ignore_configured_endpoint_urls=True,
        )
        return self._session.client("s3", endpoint_url=self._endpoint, region_name=region, config=config)

    def _credentials(self) -> Any:
        if self._settings["credentials"] != "ambient":
            # Never empty, or a client would go looking for the worker's own role.
            return {
                "access_key_id": self._settings.get("access_key_id") or "anonymous",
                "secret_access_key": self._settings.get("secret_access_key") or "anonymous",
                "token": self._settings.get("session_token") or None,
                "expires_at": None,
            }
        keys = self._session.get_credentials().get_frozen_credentials()
        return {
            "access_key_id": keys.access_key,
            "secret_access_key": keys.secret_key,
            "token": keys.token,
            "expires_at": datetime.now(UTC) + timedelta(minutes=10),
        }


def _confined_to(endpoint: str) -> dict[str, str]:
    """obstore follows redirects, and takes a session token along. It has no setting against that.

    So other hosts get a proxy that cannot exist: nothing listens on port 0. A real proxy has to refuse them itself.
    """
    address, proxies = urlsplit(endpoint), getproxies()
    if (address.scheme in proxies or "all" in proxies) and not proxy_bypass(address.netloc):
        return {}
    return {"proxy_url": "http://127.0.0.1:0", "proxy_excludes": address.hostname or ""}
