"""boto3 and obstore for one bucket, with the same endpoint and keys whatever the worker's environment says."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from typing import Any
from urllib.parse import urlsplit

from obstore.store import S3Store

from caching.sources import s3_listing
from caching.sources.connections import CONNECT_SECONDS, IDLE_SECONDS, READ_SECONDS, REPLY_SECONDS
from caching.sources.proxies import is_proxied
from caching.sources.retries import is_retryable_status


class S3Clients:
    """Creates a bucket's boto3 and obstore clients.

    `settings` holds `credentials` (env, ambient or anonymous), and may hold `endpoint`, `region`, `access_key_id`,
    `secret_access_key`, `session_token` and `requester_pays`.
    """

    def __init__(self, bucket: str, settings: Mapping[str, str]) -> None:
        self.bucket = bucket
        self._settings = settings
        self.endpoint = settings.get("endpoint") or None
        self.anonymous = settings["credentials"] == "anonymous"
        self.ambient = settings["credentials"] == "ambient"
        self.requester_pays = bool(settings.get("requester_pays"))

    @property
    def knows_region(self) -> bool:
        """Whether a client can be made without a request."""
        return bool(self.endpoint) or "region" in vars(self)

    @cached_property
    def boto(self) -> Any:
        s3_listing.use_fast_parser(client := self._boto_client(self.region))
        return client

    @property
    def url(self) -> str:
        """The address under which the bucket is a path."""
        return self.endpoint or str(self.boto.meta.endpoint_url)

    def obstore(self, *, retries: int = 0) -> S3Store:
        endpoint = self.url
        # obstore lets AWS_* variables fill what is not given, and AWS_ENDPOINT_URL_S3 outranks `endpoint`.
        config: Any = {
            "endpoint": endpoint,
            "aws_endpoint_url_s3": endpoint,
            "region": self.region,
            "skip_signature": self.anonymous,
            "virtual_hosted_style_request": False,
            "request_payer": self.requester_pays,
        }
        options: Any = {
            "allow_http": True,
            "connect_timeout": f"{CONNECT_SECONDS}s",
            "read_timeout": f"{READ_SECONDS}s",
            "timeout": f"{REPLY_SECONDS}s",
            "pool_idle_timeout": f"{IDLE_SECONDS}s",
        }
        return S3Store(
            self.bucket,
            config=config,
            credential_provider=self.credentials,
            client_options=options | _confined_to(endpoint),
            retry_config={"max_retries": retries},
        )

    @cached_property
    def _session(self) -> Any:
        import boto3  # This takes half a second, and an ordinary fill never needs it.
        import botocore.session

        session = boto3.Session(botocore_session=(core := botocore.session.get_session()))
        core.register_component("data_loader", _api_loader())
        if not self.ambient:
            keys = self.credentials()
            core.set_credentials(keys["access_key_id"], keys["secret_access_key"], keys["token"])
        return session

    @cached_property
    def region(self) -> str:
        region = self._settings.get("region") or "us-east-1"
        if self.endpoint:
            return region
        # AWS names the bucket's region in every reply, refusals included; obstore follows no such redirect.
        # Without an answer this raises, so that the request is retried and no guess is kept.
        from botocore.exceptions import ClientError

        try:
            reply = self._boto_client(region).head_bucket(Bucket=self.bucket)["ResponseMetadata"]
        except ClientError as error:
            reply = error.response["ResponseMetadata"]
            if "x-amz-bucket-region" not in reply["HTTPHeaders"] and is_retryable_status(reply["HTTPStatusCode"]):
                raise
        return str(reply["HTTPHeaders"].get("x-amz-bucket-region", region))

    def _boto_client(self, region: str) -> Any:
        from botocore import UNSIGNED
        from botocore.config import Config

        config = Config(
            signature_version=UNSIGNED if self.anonymous else "s3v4",
            # With "auto", signed links would name the global endpoint, which newer regions do not serve.
            s3={"addressing_style": "path" if self.endpoint else "virtual"},
            retries={"total_max_attempts": 1},
            connect_timeout=CONNECT_SECONDS,
            read_timeout=READ_SECONDS,
            max_pool_connections=32,
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
            ignore_configured_endpoint_urls=True,
        )
        return self._session.client("s3", endpoint_url=self.endpoint, region_name=region, config=config)

    def credentials(self) -> Any:
        """Return the current keys. If they are ambient, this may have to ask a service for them."""
        if not self.ambient:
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


@cache
def _api_loader() -> Any:
    """Return the loader of S3's API description. Each session's own would parse megabytes of JSON, and keep them."""
    from botocore.loaders import create_loader

    return create_loader()


def _confined_to(endpoint: str) -> dict[str, str]:
    """Return client options that stop obstore from reaching any host but the endpoint's.

    obstore follows redirects with the session token attached, and has no setting to prevent that. So other hosts get a
    proxy that cannot exist: nothing listens on port 0. If a real proxy is in use, it must refuse them itself.
    """
    if is_proxied(endpoint):
        return {}
    return {"proxy_url": "http://127.0.0.1:0", "proxy_excludes": urlsplit(endpoint).hostname or ""}
