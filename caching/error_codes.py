"""Every error code that the server uses. Programs rely on them, so none is renamed. docs/errors.md explains each."""

from typing import Literal

# fmt: off
ErrorCode = Literal[
    # Requests
    "bad_request", "body_cut_short", "busy", "idempotency_key_reused", "internal_error", "invalid_cursor",
    "invalid_request", "length_needed", "method_not_allowed", "not_acceptable", "not_confirmed", "not_found",
    "overloaded", "parse_error", "precondition_failed", "range_not_satisfiable", "rate_limited", "too_deep",
    "too_large", "unsupported_media_type",
    # Names and values
    "invalid_alias", "invalid_date", "invalid_duration", "invalid_folder", "invalid_glob", "invalid_group",
    "invalid_name", "invalid_nfs_address", "invalid_nodes", "invalid_rate", "invalid_ref", "invalid_size",
    "invalid_tag", "invalid_url", "name_taken",
    "invalid_price",
    # People and access
    "authentication_failed", "forbidden", "identity_taken", "invalid_password", "invalid_role", "last_owner",
    "handover_refused",
    "not_authenticated", "not_granted", "not_in_force", "not_shared", "own_account", "service_account", "sso_failed",
    "sso_unreachable", "too_many_groups", "wrong_password",
    # Sources
    "invalid_endpoint", "invalid_keys", "invalid_region", "keys_needed", "outside_source", "restore_needed",
    "source_changed", "source_credentials", "source_denied", "source_refused", "source_unreachable",
    "source_unreadable",
    # Datasets and versions
    "base_needed", "card_changed", "content_mismatch", "invalid_batch", "invalid_card", "invalid_list", "invalid_parts",
    "invalid_paths", "invalid_sample", "invalid_split", "no_files", "no_picture", "not_following", "previews_busy",
    "push_committed", "push_conflict", "too_many_files", "unknown_paths", "upload_incomplete",
    "invalid_condition", "invalid_table", "not_deleted", "not_latest", "not_recoverable", "wider_access",
    # Archives
    "archive_too_large", "invalid_archive", "warm_first",
    # Caches and fills
    "cache_busy", "cache_down", "cache_draining", "cache_full", "cache_in_use", "cache_needed", "cache_not_private",
    "cache_removed", "cache_unwritable", "cancelled", "cluster_needed", "damaged", "fill_damaged", "folder_in_the_way",
    "group_refused", "invalid_route", "name_clash", "nfs_in_grace", "nfs_tools_missing", "nfs_unchecked",
    "nfs_unreadable", "no_cache", "no_hard_links", "not_cached", "not_filling", "not_ready", "root_in_use",
    "route_unmounted", "too_few_caches", "wrong_volume",
    "invalid_seed", "seed_changed", "seed_unreadable", "seed_unused",
    # Eviction and pins
    "in_use", "invalid_watermark", "last_copy", "not_a_preview", "not_pinned", "pinned", "pinned_by_rule",
    # Experiments and runs
    "already_published", "gathering", "invalid_sweep", "key_in_use", "key_needed", "mount_unconfirmed",
    "node_replaced", "nodes_disagree", "nodes_missing", "run_failed", "run_finished", "version_deleted",
    "experiment_archived", "run_ended",
    # Servers, storage and backups
    "already_up", "backup_damaged", "broker_unreachable", "database_in_use", "database_unreachable", "disk_full",
    "embedded", "folder_in_use", "manifest_missing", "newer_database", "no_nfs", "not_a_backup", "not_migrated",
    "port_in_use", "restored", "start_failed", "store_busy", "store_damaged", "store_unreachable", "timed_out",
    "unknown_format", "webhook_failed", "workers_died", "wrong_encryption_key",
]
# fmt: on
